/* Row ops, sound or faulty as the ARGUMENT says: see variants.c. */
#include "tests/mutants/rows/kernel.h"

int keval_run_v1(keval_call *call) {
    return run_variant(find_variant(call->argument), call);
}
