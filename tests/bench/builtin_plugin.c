/* tuned.so: the built-in kernels as a plugin, for the benchmarks. Its argument may name an
 * instruction set. */
#include "kernels/builtin/builtin.h"

#include <string.h>

static const kv_builtin_isa *find_isa(const char *name) {
    size_t index = 0;
    while (*name && kv_builtin_isa_at(index) && strcmp(kv_builtin_isa_at(index)->name, name) != 0)
        index++;
    return kv_builtin_isa_at(index);
}

int keval_run_v1(keval_call *call) {
    const kv_builtin_isa *isa = find_isa(call->argument);
    if (!isa)
        return KEVAL_UNAVAILABLE;
    int64_t parts = isa->count_parts(call);
    int code = parts ? KEVAL_OK : KEVAL_UNSUPPORTED;
    for (int64_t part = 0; part < parts && code == KEVAL_OK; part++)
        code = isa->run_part(call, part);
    return code;
}
