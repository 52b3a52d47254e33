/* One timestamped line on stderr, from any thread. */
#pragma once

void kv_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
