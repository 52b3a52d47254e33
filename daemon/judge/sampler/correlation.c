#include "daemon/judge/sampler/correlation.h"

#include "daemon/base/memory.h"
#include "daemon/stats/rings.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_LENGTH = 1 << 24, SHORT_LAGS = 16, SEED_LAGS = 4, MAX_LAGS = 64 };

static const char *const trait_names[KV_TRAITS] = {"", " in magnitude", " in their lowest bit"};

static size_t word_count(int64_t draws) {
    return (size_t)(kv_divide_up(kv_min(draws, MAX_LENGTH), KV_BLOCK) * (KV_BLOCK / 64) + 1);
}

uint64_t kv_traits_footprint(int64_t draws) {
    return KV_TRAITS * word_count(draws) * sizeof(uint64_t);
}

typedef struct {
    kv_traits *traits;
    const kv_draws *draws;
    int64_t lower_quartile, median, upper_quartile;
} reading;

KV_HOT static void pack_traits(const reading *work, const int64_t *keys, int64_t word) {
    int64_t lower = work->lower_quartile, median = work->median, upper = work->upper_quartile;
    for (int first = 0; first < KV_BLOCK; first += 64, word++) {
        uint64_t high = 0, outer = 0, odd = 0;
        for (uint64_t bit = 0; bit < 64; bit++) {
            int64_t key = keys[first + bit];
            high |= (uint64_t)(key > median) << bit;
            outer |= (uint64_t)((key <= lower) | (key > upper)) << bit;
            odd |= ((uint64_t)key & 1) << bit;
        }
        work->traits->bits[0][word] = high;
        work->traits->bits[1][word] = outer;
        if (work->traits->count > 2)
            work->traits->bits[2][word] = odd;
    }
}

static void read_chunk(void *context, int64_t chunk) {
    const reading *work = context;
    int64_t keys[KV_BLOCK] = {0};
    int64_t end = kv_min(kv_draws_chunk_end(work->draws, chunk), work->traits->length);
    for (int64_t at = chunk * work->draws->chunk_size; at < end; at += KV_BLOCK) {
        kv_draws_keys(work->draws, at, end, keys);
        pack_traits(work, keys, at / 64);
    }
}

bool kv_traits_read(kv_traits *traits, const kv_draws *draws) {
    const kv_law *law = draws->law;
    *traits = (kv_traits){.count = law->sampler->discrete ? KV_TRAITS : KV_TRAITS - 1};
    traits->length = draws->count < 2 ? 0 : kv_ring_length(kv_min(draws->count, MAX_LENGTH));
    for (int i = 0; i < traits->count; i++)
        traits->bits[i] = kv_allocate(word_count(draws->count), sizeof(uint64_t));
    reading work = {traits, draws, kv_law_quantile(law, 0.25, false),
                    kv_min(kv_law_quantile(law, 0.5, false), law->last - 1),
                    kv_law_quantile(law, 0.75, false)};
    return kv_draws_scan(draws, read_chunk, &work);
}

void kv_traits_free(kv_traits *traits) {
    for (int i = 0; i < traits->count; i++)
        free(traits->bits[i]);
    *traits = (kv_traits){0};
}

typedef struct {
    const kv_traits *a, *b;
    int lag_count;
    int64_t lags[MAX_LAGS];
    kv_association found[KV_TRAITS];
} pairing;

static void add_lag(pairing *work, int64_t lag) {
    for (int i = 0; i < work->lag_count; i++)
        if (work->lags[i] == lag)
            return;
    if (llabs(lag) < work->a->length && (lag != 0 || work->a != work->b))
        work->lags[work->lag_count++] = lag;
}

static void pair_trait(void *context, int64_t trait) {
    pairing *work = context;
    kv_ring a = {work->a->bits[trait], work->a->length};
    kv_ring b = {work->b->bits[trait], work->b->length};
    work->found[trait] = kv_ring_association(a, b, work->lags, work->lag_count);
}

/* The trait with the least likely association, whose p-value then allows for the others. */
static int pair_traits(pairing *work, kv_executor *executor) {
    int worst = 0;
    for (int trait = 0; trait < KV_TRAITS; trait++)
        work->found[trait].p_value = 1;
    if (work->lag_count == 0 || !executor->run(executor, work->a->count, pair_trait, work))
        return worst;
    for (int trait = 1; trait < KV_TRAITS; trait++)
        if (work->found[trait].p_value < work->found[worst].p_value)
            worst = trait;
    work->found[worst].p_value = kv_smallest_of(work->found[worst].p_value, work->a->count);
    return worst;
}

/* Whether the draws cross the median only once. */
static bool looks_sorted(const kv_traits *traits) {
    const uint64_t *bits = traits->bits[0];
    int crossings = 0;
    for (int64_t i = 1; i < traits->length && crossings < 2; i++)
        crossings += (int)((bits[i / 64] >> i % 64 ^ bits[(i - 1) / 64] >> (i - 1) % 64) & 1);
    return crossings == 1;
}

kv_finding kv_serial_correlation_test(const kv_traits *traits, const kv_shape *shape,
                                      kv_executor *executor) {
    pairing work = {.a = traits, .b = traits};
    for (int64_t lag = 1; lag <= traits->length / 2; lag += lag < SHORT_LAGS ? 1 : lag)
        add_lag(&work, lag);
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis > 0; axis--)
        add_lag(&work, stride *= shape->extents[axis]);
    for (int parts = 2; parts <= 4; parts++) {
        add_lag(&work, kv_shape_elements(shape) / parts);
        add_lag(&work, kv_divide_up(kv_shape_elements(shape), parts));
    }
    int trait = pair_traits(&work, executor);
    kv_association found = work.found[trait];
    if (looks_sorted(traits))
        return kv_finding_make(found.p_value, "sorted",
                               "the draws are in order: they cross the median only once");
    return kv_finding_make(found.p_value, "correlated",
                           "draws %" PRId64 " apart are correlated%s (%.2g)", found.lag,
                           trait_names[trait], found.correlation);
}

kv_finding kv_seed_correlation_test(const kv_traits *first, const kv_traits *next,
                                    kv_executor *executor) {
    pairing work = {.a = next, .b = first};
    for (int64_t lag = 0; lag <= SEED_LAGS; lag++) {
        add_lag(&work, lag);
        add_lag(&work, -lag);
    }
    int trait = pair_traits(&work, executor);
    kv_association found = work.found[trait];
    return kv_finding_make(found.p_value, "related_streams",
                           "the next seed's draws are correlated%s with this seed's (%.2g, at an "
                           "offset of %" PRId64 ")",
                           trait_names[trait], found.correlation, found.lag);
}
