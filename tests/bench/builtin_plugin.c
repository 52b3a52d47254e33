/* tuned.so: the built-in kernels as a plugin, so that what the runner adds can be measured. */
#include "kernels/builtin/builtin.h"

int keval_run_v1(keval_call *call) {
    const kv_builtin_isa *isa = kv_builtin_isa_at(0);
    int64_t parts = isa->count_parts(call);
    int code = parts ? KEVAL_OK : KEVAL_UNSUPPORTED;
    for (int64_t part = 0; part < parts && code == KEVAL_OK; part++)
        code = isa->run_part(call, part);
    return code;
}
