#include "daemon/base/threads.h"

static int thread_count = 1;

void kv_set_thread_count(int count) {
    thread_count = count;
}

int kv_thread_count(void) {
    return thread_count;
}
