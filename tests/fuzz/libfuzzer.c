/* Runs the target that $KEVAL_FUZZ_TARGET names under libFuzzer. */
#include "tests/fuzz/targets.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const kv_fuzz_target *chosen_target(void) {
    const char *name = getenv("KEVAL_FUZZ_TARGET");
    for (const kv_fuzz_target *target = kv_fuzz_targets; name && target->name; target++)
        if (strcmp(target->name, name) == 0)
            return target;
    fputs("set KEVAL_FUZZ_TARGET to the name of a folder in tests/fuzz/seeds\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const kv_fuzz_target *target;
    if (!target)
        target = chosen_target();
    target->run((const char *)bytes, size);
    return 0;
}
