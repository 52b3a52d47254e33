#include "daemon/definition/evaluate/pass.h"

#include <math.h>

/* A kernel may round in float32 more often than the definition shows, as in a division by a
 * reciprocal. In 16 bits it may round once, though from a float32 that is itself rounded. */
static const double wide_roundings = 4, narrow_roundings = 1.01;

/* A draw's grid lies anywhere in a binade, and the kernel's may lie at the coarse end. */
static const double coarseness = 1.25;

static uint32_t salt_of(const kv_pass *pass, int node) {
    uint64_t word = pass->seed + 0x9e3779b97f4a7c15U * (uint64_t)(64 * node + pass->draw + 2);
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return (uint32_t)(word >> 32);
}

kv_rounding kv_rounding_of(const kv_work *work, kv_dtype dtype, uint32_t salt) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    /* float64 has the reference's own roundings too. A draw's grid can't be finer than a double's.
     */
    int precision = (int)kv_min(traits->precision, 52);
    bool flushes = dtype != KV_FLOAT16 ||
                   kv_tolerance_flushable(&work->pass->precision->tolerance) >> dtype & 1;
    return (kv_rounding){
        .applies = true,
        .unit = ldexp(traits->size > 2 ? wide_roundings : narrow_roundings, -precision),
        .tiny = flushes && traits->size > 1 ? traits->min_normal : traits->min_subnormal / 2,
        .least = traits->min_subnormal,
        .subnormal = traits->min_normal,
        .whole = ldexp(1, precision),
        .splitter = ldexp(1, 53 - precision) + 1,
        .scale = 0.75 + kv_noise(salt, -1) / 4};
}

static kv_cells cells_of(const kv_pass *pass, int node) {
    if (pass->draw == KV_EXACT_PASS)
        return pass->exact[node];
    return (kv_cells){
        pass->graph->nodes[node].is_noisy ? pass->drawn[node] : pass->exact[node].values, NULL};
}

/* The FP8 matrix units of Ada and Hopper keep about 13 bits of a sum. */
static bool may_use_fp8_units(const kv_pass *pass, const kv_node *node) {
    if (node->kind != KV_PRODUCT_NODE || pass->precision->tolerance.compute != KV_COMPUTE_FAST)
        return false;
    uint64_t fp8_inputs = 0;
    for (const kv_node *input = pass->graph->nodes; input < node; input++)
        if (input->kind == KV_INPUT_NODE && KV_FLOAT8S >> input->dtype & 1)
            fp8_inputs |= input->inputs;
    return pass->graph->nodes[node->args[0].node].inputs & fp8_inputs &&
           pass->graph->nodes[node->args[1].node].inputs & fp8_inputs;
}

kv_work kv_work_of(const kv_pass *pass, int node) {
    const kv_precision *precision = pass->precision;
    kv_work work = {pass, &pass->graph->nodes[node], cells_of(pass, node),
                    .is_draw = pass->draw != KV_EXACT_PASS, .salt = salt_of(pass, node)};
    work.has_radii = pass->has_limits && !work.is_draw && work.node->is_noisy;
    for (int k = 0; k < work.node->arg_count; k++) {
        work.args[k] = cells_of(pass, work.node->args[k].node);
        work.views[k] = kv_strided_coalesce(&work.node->args[k].view);
    }
    /* Matrix units truncate their sums, as for the catalogue's matmul. */
    bool is_rough =
        kv_dtypes[precision->factors].size <= 2 || precision->tolerance.compute >= KV_COMPUTE_TF32;
    work.unit = work.node->dtype == KV_FLOAT64 ? 0x1p-52 : 0x1p-24;
    work.sum_unit = precision->accumulator != KV_FLOAT32
                        ? kv_dtypes[precision->accumulator].epsilon / 2
                    : may_use_fp8_units(pass, work.node)             ? 0x1p-13
                    : is_rough && work.node->kind == KV_PRODUCT_NODE ? 4 * work.unit
                                                                     : work.unit;
    if (work.node->rounds)
        work.rounding = kv_rounding_of(&work, work.node->dtype, work.salt);
    return work;
}

/* Adding in order errs by 0.3 sqrt(n) units, as a standard deviation. The noise has 0.5 sqrt(n). */
double kv_sum_share(const kv_work *work, double terms) {
    return work->sum_unit * (work->is_draw ? 0.87 * sqrt(terms)
                             : terms < 19  ? terms + 1
                                           : 4.5 * sqrt(terms + 1));
}

KV_INLINE bool is_exact(const kv_rounding *rounding, double value) {
    return (fabs(value) <= rounding->whole) & (value == rint(value));
}

KV_HOT static void widen_radii(kv_rounding rounding, const double *restrict values,
                               double *restrict radii, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double reach = fabs(values[i]) + radii[i];
        double error = rounding.unit * reach +
                       (reach < rounding.tiny ? reach + rounding.least : rounding.tiny);
        radii[i] += ((radii[i] == 0) & is_exact(&rounding, values[i])) ? 0 : error;
    }
}

/* Veltkamp's split rounds a scaled value, so equal values stay equal, as they do in a kernel. */
KV_HOT static void round_on_a_grid(kv_rounding rounding, double *values, int64_t count) {
    double back = coarseness / rounding.scale;
    for (int64_t i = 0; i < count; i++) {
        double value = values[i], size = fabs(value), scaled = value * rounding.scale;
        double split = scaled * rounding.splitter,
               error = (split - (split - scaled) - scaled) * back;
        double underflow = copysign(size < rounding.tiny ? size : rounding.tiny, error);
        error = size < rounding.subnormal ? underflow : error;
        values[i] =
            (is_exact(&rounding, value) | !(fabs(split) < INFINITY)) ? value : value + error;
    }
}

void kv_round(const kv_work *work, const kv_rounding *rounding, double *values, double *radii,
              int64_t count) {
    if (rounding->applies && work->is_draw)
        round_on_a_grid(*rounding, values, count);
    else if (rounding->applies && radii)
        widen_radii(*rounding, values, radii, count);
}

/* Only so much of a radius counts, or a deep graph's would make everything overflow. */
KV_HOT static void undefine_overflows(double threshold, double *restrict values,
                                      const double *restrict radii, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]), radius = radii ? radii[i] : 0;
        double reach = size + (radius < size / 32 ? radius : size / 32);
        values[i] = ((reach >= threshold) & (size < INFINITY)) ? NAN : values[i];
    }
}

KV_HOT static void tidy_radii(const double *restrict values, double *restrict radii,
                              int64_t count) {
    for (int64_t i = 0; i < count; i++)
        radii[i] = fabs(values[i]) < INFINITY ? (radii[i] == radii[i] ? radii[i] : INFINITY) : 0;
}

/* Integers wrap, but a float beyond their range is undefined. So is any past a double's 2^53. */
static void wrap(const kv_dtype_traits *traits, bool from_floats, double *values, int64_t count) {
    double span = ldexp(1, (int)traits->size * 8), least = (double)traits->min;
    for (int64_t i = 0; i < count; i++) {
        if (fabs(values[i]) < 0x1p53 && (values[i] < least || values[i] >= least + span))
            values[i] -= from_floats ? NAN : floor((values[i] - least) / span) * span;
        values[i] = fabs(values[i]) < 0x1p53 ? values[i] : NAN;
    }
}

void kv_settle_cells(const kv_work *work, kv_cells cells, int64_t count) {
    const kv_dtype_traits *traits = &kv_dtypes[work->node->dtype];
    double *values = cells.values, *radii = cells.radii;
    if (!traits->is_float && work->node->dtype != KV_BOOL)
        wrap(traits, kv_dtypes[work->node->function.operands].is_float, values, count);
    if (work->node->rounds && !work->is_draw && traits->size < 8)
        undefine_overflows(traits->max_finite + kv_binade(traits->max_finite) * traits->epsilon / 2,
                           values, radii, count);
    kv_round(work, &work->rounding, values, radii, count);
    if (radii)
        tidy_radii(values, radii, count);
}

void kv_settle(const kv_work *work, int64_t first, int64_t count) {
    kv_settle_cells(work, kv_cells_from(work->out, first), count);
}

typedef struct {
    kv_range_function *function;
    const void *context;
    int64_t count, size;
} ranges;

static void run_range(void *context, int64_t chunk) {
    const ranges *all = context;
    all->function(all->context, chunk * all->size, kv_min((chunk + 1) * all->size, all->count));
}

bool kv_run_ranges(const kv_pass *pass, int64_t count, int64_t size, kv_range_function *function,
                   const void *context) {
    ranges all = {function, context, count, size};
    return pass->executor->run(pass->executor, kv_divide_up(count, size), run_range, &all);
}
