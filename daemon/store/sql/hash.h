#pragma once

#include <xxhash.h>

/* Wide enough to stand for the list, such as the texts of a row. */
XXH128_hash_t kv_hash_strings(const char *const *strings, int count);
