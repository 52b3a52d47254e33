/* How many chunks may run at once, for sizing the scratch that each of them takes. */
#pragma once

/* Call this before any other thread starts. Until then the count is 1. */
void kv_set_thread_count(int count);
int kv_thread_count(void);
