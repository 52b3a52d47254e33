#include "daemon/base/entropy.h"

#include "daemon/base/log.h"

#include <stdlib.h>
#include <unistd.h>

/* One system call serves many draws. arc4random would need glibc 2.36. */
uint64_t kv_entropy(void) {
    static _Thread_local uint64_t words[32];
    static _Thread_local size_t left;
    if (!left) {
        if (getentropy(words, sizeof words) != 0) {
            kv_log("can't get random bytes: %m");
            abort();
        }
        left = sizeof words / sizeof *words;
    }
    return words[--left];
}
