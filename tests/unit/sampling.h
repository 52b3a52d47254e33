#pragma once

#include <stdlib.h>

/* Under a sanitizer or an emulator, a long loop takes one case in this many. */
static inline int sample_step(void) {
    return getenv("KEVAL_TEST_SAMPLE") ? 4 : 1;
}
