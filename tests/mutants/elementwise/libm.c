/* libm.so: every elementwise op and dtype, on the C library's functions. Code that we didn't
 * write, against which the tolerances are calibrated. */
#include "tests/mutants/elementwise/sound.h"

#include <gnu/libc-version.h>
#include <stdio.h>

int keval_run_v1(keval_call *call) {
    sound_task task;
    if (!sound_task_from(call, &task))
        return KEVAL_UNSUPPORTED;
    sound_run(&task);
    return KEVAL_OK;
}

const char *keval_describe_v1(const char *argument) {
    (void)argument;
    static char text[64];
    snprintf(text, sizeof text, "glibc %s", gnu_get_libc_version());
    return text;
}
