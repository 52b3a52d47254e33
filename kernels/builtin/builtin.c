/* Picks among the instruction sets at run time. */
#include "kernels/builtin/builtin.h"

#include "kernels/builtin/kernel.h"

static int run_part(const kv_kernel_set *set, const keval_call *call, int64_t part) {
    kv_kernel_task task;
    if (!kv_task_resolve(&task, set, call))
        return KEVAL_UNSUPPORTED;
    return task.kernel->driver->run_part(&task, part);
}

static int64_t count_parts(const kv_kernel_set *set, const keval_call *call) {
    kv_kernel_task task;
    if (!kv_task_resolve(&task, set, call))
        return 0;
    int64_t parts = task.kernel->driver->count_parts(&task);
    return parts ? parts : 1;
}

/* Gathers the symbols of one instruction set's library as ISA_isa. */
#define DECLARE_ISA(isa)                                                                           \
    extern const kv_converter kv_converters_##isa[];                                               \
    extern const kv_kernel *const kv_lanes32_##isa[], *const kv_lanes64_##isa[];                   \
    static const kv_kernel_set isa##_set = {kv_converters_##isa, kv_lanes32_##isa,                 \
                                            kv_lanes64_##isa};                                     \
    static int64_t isa##_count_parts(const keval_call *call) {                                     \
        return count_parts(&isa##_set, call);                                                      \
    }                                                                                              \
    static int isa##_run_part(const keval_call *call, int64_t part) {                              \
        return run_part(&isa##_set, call, part);                                                   \
    }                                                                                              \
    static const kv_builtin_isa isa##_isa = {#isa, isa##_count_parts, isa##_run_part}

DECLARE_ISA(scalar);

#ifdef KV_WITH_AVX512
DECLARE_ISA(avx512);
#endif

/* Each lists the vector sets that this processor runs, the best first. */
#if defined(__x86_64__)
DECLARE_ISA(avx2);

static size_t list_supported(const kv_builtin_isa **isas) {
    size_t count = 0;
    /* Every processor with AVX2 and FMA has F16C, which not every compiler can ask about. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 0;
#ifdef KV_WITH_AVX512
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        isas[count++] = &avx512_isa;
#endif
    isas[count++] = &avx2_isa;
    return count;
}
#else
DECLARE_ISA(neon);

static size_t list_supported(const kv_builtin_isa **isas) {
    isas[0] = &neon_isa;
    return 1;
}
#endif

const kv_builtin_isa *kv_builtin_isa_at(size_t index) {
    const kv_builtin_isa *isas[3];
    size_t count = list_supported(isas);
    isas[count++] = &scalar_isa;
    return index < count ? isas[index] : NULL;
}
