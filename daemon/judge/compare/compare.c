#include "daemon/judge/compare/compare.h"

#include "daemon/base/memory.h"
#include "daemon/judge/compare/element.h"
#include "daemon/judge/compare/pooled.h"
#include "daemon/judge/compare/sieve.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/convert.h"

#include <math.h>
#include <stdlib.h>

enum { WAVE = KV_MOST_CHUNKS_AT_ONCE };

typedef struct {
    const kv_comparison *comparison;
    kv_executor *executor;
    const kv_chunk_hook *hook;
    int64_t first_chunk, count;
    kv_tally *tallies;
    bool stops_early; /* once the output can't pass */
} wave;

typedef struct {
    kv_reference_sink sink;
    const kv_comparison *comparison;
    kv_executor *executor;
    kv_tally *tally;
    kv_view output; /* coalesced */
    bool stops_early;
    bool is_quick, is_unsure; /* the reference's bounds may be too tight, and that has mattered */

    /* The block in hand. */
    const kv_reference_block *block;
    const char *packed;
    uint8_t classes[KV_BLOCK];
} chunk_judge;

static int64_t whole_size(const kv_comparison *comparison) {
    return comparison->whole ? comparison->whole
                             : kv_shape_elements(&comparison->output.layout.shape);
}

static kv_worst describe_element(const chunk_judge *judge, int64_t slot) {
    kv_dtype dtype = judge->output.dtype;
    kv_worst element = {
        .index = {1, {judge->comparison->base + judge->block->first + slot * judge->block->step}}};
    element.actual = kv_number_load(dtype, judge->packed + (size_t)slot * kv_dtypes[dtype].size);
    if (judge->block->arguments) {
        element.input_count = judge->block->arguments->spec->input_count;
        kv_arguments_get(judge->block->arguments, slot, element.inputs);
    }
    return element;
}

static void count_value_signs(kv_dtype dtype, const kv_worst *element,
                              const kv_element_verdict *ruling, int64_t *signs) {
    double actual = element->actual.real, expected = ruling->expected.real;
    bool special = false, finite = isfinite(expected),
         large = ruling->expected.is_integer && fabs(expected) > 0x1p24;
    for (int k = 0; k < element->input_count; k++) {
        double input = element->inputs[k].real;
        special |= input == 0 || !isfinite(input);
        finite &= isfinite(input);
        large |= element->inputs[k].is_integer && fabs(input) > 0x1p24;
    }
    bool neighbour = kv_dtypes[dtype].is_float && ruling->ulps < 1 && actual != expected;
    signs[KV_SIGN_FLUSHED] += ruling->flushed;
    signs[KV_SIGN_NEIGHBOUR] += neighbour;
    signs[KV_SIGN_TRUNCATED] +=
        fabs(actual) < fabs(expected) &&
        (neighbour || (isinf(expected) && fabs(actual) == kv_dtypes[dtype].max_finite));
    signs[KV_SIGN_ZERO_SIGN] += actual == 0 && expected == 0;
    signs[KV_SIGN_NOT_FINITE] += finite && !isfinite(actual);
    signs[KV_SIGN_SPECIAL_INPUT] += special;
    signs[KV_SIGN_LARGE_INTEGER] += large;
}

static void count_mismatch(chunk_judge *judge, int64_t slot, const kv_worst *element,
                           const kv_element_verdict *ruling) {
    kv_tally *tally = judge->tally;
    size_t size = kv_dtypes[judge->output.dtype].size;
    int64_t index = element->index.extents[0], whole = whole_size(judge->comparison);
    tally->first_mismatch =
        tally->stats.mismatches++ ? kv_min(tally->first_mismatch, index) : index;
    tally->last_mismatch = kv_max(tally->last_mismatch, index);
    tally->stats.by_class[judge->classes[slot]].mismatches++;
    tally->stats.mismatch_map[index * kv_min(KV_MAP_CELLS, whole) / whole]++;
    if (judge->comparison->poison &&
        memcmp(judge->packed + (size_t)slot * size, judge->comparison->poison, size) == 0)
        tally->signs[KV_SIGN_POISON]++;
    else
        count_value_signs(judge->output.dtype, element, ruling, tally->signs);
}

static double largest_finite(double so_far, long double value) {
    return isfinite((double)value) && value > so_far ? (double)value : so_far;
}

/* x86's long doubles take hundreds of cycles over a division by zero. */
static double largest_share(double so_far, long double part, long double whole) {
    return whole > 0 ? largest_finite(so_far, part / whole) : so_far;
}

static void count_error(kv_tally *tally, const kv_element_verdict *ruling) {
    kv_value_stats *stats = &tally->stats;
    long double size = fabsl(ruling->error);
    kv_tally_count_ulps(tally, ruling->excused ? 0 : ruling->ulps);
    if (ruling->excused || !isfinite(ruling->ulps))
        return;
    tally->measured++;
    tally->squared_errors += size * size;
    tally->signed_ulps += ruling->error < 0 ? -ruling->ulps : ruling->ulps;
    stats->max_ulp = kv_larger(stats->max_ulp, ruling->ulps);
    stats->max_abs_error = largest_finite(stats->max_abs_error, size);
    stats->max_rel_error = largest_share(stats->max_rel_error, size, fabsl(ruling->exact));
    /* A correctly rounded result passes however small the limit, and uses none of it. */
    if (!ruling->passes || size <= ruling->allowed)
        stats->limit_used = largest_share(stats->limit_used, size, ruling->allowed);
}

static void judge_carefully(chunk_judge *judge, int64_t slot) {
    if (judge->block->undefined && judge->block->undefined[slot]) {
        judge->tally->stats.undefined++;
        return;
    }
    kv_worst element = describe_element(judge, slot);
    kv_element_verdict ruling = kv_element_judge(
        &(kv_element){judge->comparison, judge->block, slot,
                      judge->block->arguments ? element.inputs : NULL, element.actual});
    element.expected = ruling.expected;
    element.ulp = ruling.excused ? 0 : ruling.ulps;
    element.wrong = !ruling.passes;
    count_error(judge->tally, &ruling);
    if (element.wrong)
        count_mismatch(judge, slot, &element, &ruling);
    kv_tally_offer(judge->tally, &element);
}

static void offer_largest_error(chunk_judge *judge, const kv_sieved *sieved) {
    if (!kv_tally_wants(judge->tally, false, sieved->max_ulp))
        return;
    int64_t slot = 0;
    while (slot < judge->block->count - 1 && sieved->ulps[slot] != sieved->max_ulp)
        slot++;
    kv_worst element = describe_element(judge, slot);
    element.expected = kv_number_real(kv_round_to(judge->output.dtype, judge->block->high[slot]));
    element.ulp = sieved->max_ulp;
    kv_tally_offer(judge->tally, &element);
}

KV_HOT static void count_classes(const uint8_t *classes, int64_t count, kv_value_stats *stats) {
    if (memcmp(classes, classes + 1, (size_t)count - 1) == 0) {
        stats->by_class[classes[0]].elements += classes[0] == KV_CLASS_NONE ? 0 : count;
        return;
    }
    for (int kind = KV_CLASS_TYPICAL; kind < KV_ELEMENT_CLASS_END; kind++) {
        uint16_t members = 0;
        for (int64_t i = 0; i < count; i++)
            members += classes[i] == kind;
        stats->by_class[kind].elements += members;
    }
}

/* Whole blocks may round to zero, as in a sweep. */
KV_HOT static bool all_vanish(const kv_reference_block *block, kv_dtype dtype) {
    double half_step = kv_dtypes[dtype].min_subnormal / 2;
    int64_t vanishing = 0;
    for (int64_t i = 0; i < block->count; i++)
        vanishing += block->integers ? block->integers[i] == 0 : fabs(block->high[i]) <= half_step;
    return vanishing == block->count;
}

/* Would zeros pass? Under most limits the first element that says no settles it. */
static void try_zeros(const chunk_judge *judge) {
    const kv_limits *limits = &judge->comparison->limits;
    const kv_reference_block *block = judge->block;
    kv_tally *tally = judge->tally;
    bool counts_all = limits->max_mismatch_ratio.value > 0;
    if ((tally->zero_misses && !counts_all) || all_vanish(block, judge->output.dtype))
        return;
    for (int64_t i = 0; i < block->count && (!tally->zero_misses || counts_all); i++) {
        double size =
            fabs(block->integers ? kv_number_in(judge->output.dtype, block->integers[i]).real
                                 : kv_round_to(judge->output.dtype, block->high[i]));
        if (size == 0 || (block->undefined && block->undefined[i]))
            continue;
        double ulp = block->integers ? 1 : kv_ulp(judge->output.dtype, size);
        double bound = block->bound && limits->derived_bound ? block->bound[i] : 0;
        tally->nonzero++;
        tally->zero_misses +=
            !isfinite(size) || size > kv_larger(kv_larger(limits->ulp.value * ulp, bound),
                                                kv_limits_allow(limits, size));
    }
}

static void sieve(const chunk_judge *judge, kv_sieved *sieved) {
    if (judge->block->integers) {
        _Alignas(64) int64_t actual[KV_BLOCK];
        kv_widen_integers(judge->output.dtype, judge->packed, judge->block->count, actual);
        kv_sieve_integers(judge->block, actual, judge->tally, sieved);
    } else {
        kv_sieve_reals(judge->comparison, judge->block, judge->packed, judge->tally, sieved);
    }
}

static const void *gather(const kv_view *output, const kv_reference_block *block, void *scratch) {
    if (block->step == 1)
        return kv_view_packed(output, block->first, block->count, scratch);
    size_t size = kv_dtypes[output->dtype].size;
    for (int64_t i = 0; i < block->count; i++)
        memcpy((char *)scratch + (size_t)i * size,
               kv_view_element(output, block->first + i * block->step), size);
    return scratch;
}

static bool is_hopeless(const kv_comparison *comparison, const kv_tally *tally) {
    return (double)tally->stats.mismatches >=
           comparison->limits.max_mismatch_ratio.value * (double)whole_size(comparison) + 1;
}

static bool judge_block(kv_reference_sink *self, const kv_reference_block *block) {
    chunk_judge *judge = (chunk_judge *)self;
    if (block->count == 0)
        return !judge->executor->is_cancelled(judge->executor);
    uint64_t scratch[KV_BLOCK];
    kv_sieved sieved;
    judge->block = block;

    judge->packed = gather(&judge->output, block, scratch);
    kv_view_prefetch(&judge->output, block->first + KV_BLOCK, KV_BLOCK);
    judge->tally->stats.elements += block->count;
    kv_output_classes(&judge->comparison->operands, block->first, block->step, block->count,
                      judge->classes);
    count_classes(judge->classes, block->count, &judge->tally->stats);
    try_zeros(judge);
    sieve(judge, &sieved);
    /* The full screen costs less than MPFR would for a quick one's close calls. */
    if (judge->is_quick && sieved.unsettled > 0 && judge->comparison->limits.derived_bound) {
        judge->is_unsure = true;
        return false;
    }
    if (block->spread && judge->comparison->limits.derived_bound)
        kv_tally_pooled(judge->comparison, block, judge->packed, judge->tally);
    offer_largest_error(judge, &sieved);
    for (int64_t slot = 0, left = sieved.unsettled; left > 0 && slot < block->count; slot++)
        if (sieved.ulps[slot] == KV_UNSETTLED) {
            judge_carefully(judge, slot);
            left--;
        }
    return !(judge->stops_early && is_hopeless(judge->comparison, judge->tally)) &&
           !judge->executor->is_cancelled(judge->executor);
}

/* False, with nothing tallied, if the chunk is still to be judged. */
static bool judge_quickly(chunk_judge *judge, int64_t chunk) {
    const kv_reference *reference = kv_reference_of(judge->comparison);
    if (!reference->read_quickly)
        return false;
    judge->is_quick = true;
    bool stands = reference->read_quickly(&judge->comparison->operands, chunk, &judge->sink) &&
                  !judge->is_unsure;
    judge->is_quick = false;
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    if (!stands)
        *judge->tally = (kv_tally){0};
    return stands;
}

/* From the end back: that is what the kernel's last call left in the cache, and the start is what
 * its next needs. */
static void judge_chunk(void *context, int64_t turn) {
    const wave *work = context;
    int64_t chunk = work->count - 1 - turn;
    kv_tally tally = {0}; /* on this thread's stack, away from its neighbours' cache lines */
    chunk_judge judge = {{judge_block},
                         work->comparison,
                         work->executor,
                         &tally,
                         .output = work->comparison->output,
                         .stops_early = work->stops_early};
    judge.output.layout = kv_layout_coalesce(&judge.output.layout);
    if (!judge_quickly(&judge, work->first_chunk + chunk))
        kv_reference_read(work->comparison, work->first_chunk + chunk, &judge.sink);
    work->tallies[chunk] = tally;
    if (work->hook)
        work->hook->function(work->hook->context, work->first_chunk + chunk);
}

/* A huge output is often wrong only at its end, as when an offset overflows. Looking there first
 * spares a whole pass for each explanation that doesn't fit. */
static bool is_hopeless_at_end(const kv_comparison *comparison, kv_executor *executor,
                               kv_tally *tally) {
    int64_t chunks = kv_reference_of(comparison)->count_chunks(&comparison->operands);
    kv_tally last = {0};
    if (chunks > WAVE)
        judge_chunk(&(wave){comparison, executor, NULL, chunks - 1, 1, &last, true}, 0);
    if (!is_hopeless(comparison, &last))
        return false;
    kv_tally_merge(tally, &last);
    return true;
}

static bool compare_in_waves(const kv_comparison *comparison, kv_executor *executor,
                             const kv_chunk_hook *hook, bool stop_early, kv_tally *tally) {
    int64_t chunks = kv_reference_of(comparison)->count_chunks(&comparison->operands),
            size = stop_early ? 1 : WAVE;
    wave work = {comparison, executor, hook, .stops_early = stop_early,
                 .tallies = kv_reallocate(NULL, (size_t)kv_min(chunks, WAVE), sizeof(kv_tally))};
    bool running = true;
    while (running && work.first_chunk < chunks &&
           !(stop_early && is_hopeless(comparison, tally))) {
        work.count = kv_min(size, chunks - work.first_chunk);
        running = executor->run(executor, work.count, judge_chunk, &work) &&
                  !executor->is_cancelled(executor);
        for (int64_t i = 0; running && i < work.count; i++)
            kv_tally_merge(tally, &work.tallies[i]);
        work.first_chunk += work.count;
        size = kv_min(4 * size, WAVE);
    }
    free(work.tallies);
    return running;
}

bool kv_compare(const kv_comparison *comparison, kv_executor *executor, const kv_chunk_hook *hook,
                kv_tally *tally) {
    return compare_in_waves(comparison, executor, hook, false, tally);
}

bool kv_compare_variant(const kv_comparison *comparison, kv_executor *executor, kv_tally *tally) {
    const kv_reference *reference = kv_reference_of(comparison);
    kv_comparison own = *comparison;
    bool must_prepare = reference->release && !own.operands.prepared;
    if (must_prepare && !(own.operands.prepared = reference->prepare(&own.operands, executor)))
        return false;
    bool passes = !is_hopeless_at_end(&own, executor, tally) &&
                  compare_in_waves(&own, executor, NULL, true, tally) &&
                  kv_tally_shortfall(tally, &own.limits) == KV_MEETS_LIMITS;
    if (must_prepare)
        reference->release(own.operands.prepared);
    return passes;
}

bool kv_compare_passes(const kv_comparison *comparison, kv_executor *executor) {
    return kv_compare_variant(comparison, executor, &(kv_tally){0});
}

void kv_compare_confirm(const kv_comparison *comparison, kv_tally *tally) {
    if (!kv_reference_of(comparison)->exact || !kv_dtypes[comparison->output.dtype].is_float)
        return;
    for (int i = 0; i < tally->worst_count; i++) {
        kv_worst *element = &tally->worst[i];
        kv_element_verdict exact = kv_element_measure_exactly(
            comparison, element->index.extents[0], element->inputs, element->actual.real);
        if (isfinite(exact.ulps) &&
            (element->ulp == tally->stats.max_ulp || exact.ulps > tally->stats.max_ulp))
            tally->stats.max_ulp = exact.ulps;
        element->expected = exact.expected;
        element->ulp = exact.ulps;
    }
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}
