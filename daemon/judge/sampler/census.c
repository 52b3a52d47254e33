#include "daemon/judge/sampler/census.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* The marks stand at chances of 2^-8, 2^-9 and so on, and the last at the impossible. */
enum { FIRST_MARK_BITS = 8, LANES = 4 };

/* Powers of the distance from the law's median, which keeps a variance from cancelling. */
typedef struct {
    double count, sum, squares, least, most;
} power_sums;

typedef struct {
    const kv_draws *draws;
    kv_census blank, *total;
    int64_t body_first, body_last; /* keys that there is nothing to note about */
    double centre;
    power_sums *sums; /* for each chunk, or NULL */
    pthread_mutex_t lock;
} census_work;

static void place_marks(const kv_law *law, int upper, kv_census *census) {
    kv_mark *marks = census->marks[upper];
    int count = 0;
    for (int i = 0; i < KV_MAX_MARKS; i++) {
        /* The last stands well past the impossible, so that no allowance reaches it. */
        double chance =
            i < KV_MAX_MARKS - 1 ? ldexp(1, -FIRST_MARK_BITS - i) : kv_impossible_chance / 2;
        int64_t key = kv_law_quantile(law, chance, upper) - !upper;
        if (count == 0 || key != marks[count - 1].key)
            marks[count++].key = key;
    }
    census->mark_counts[upper] = count;
}

static void note(const kv_law *law, int64_t key, kv_census *census) {
    bool is_nan = key > law->infinity || key < -law->infinity;
    bool outside = key < law->first || key > law->last;
    census->nans += is_nan;
    census->outside += outside;
    census->at_excluded_bound += law->support.high_excluded && key == law->last + 1;
    if (is_nan)
        return;
    int upper = key > census->marks[1][0].key;
    if (!outside && (key == law->infinity || key == -law->infinity))
        census->infinities[key > 0]++;
    for (int i = 0; i < census->mark_counts[upper]; i++) {
        kv_mark *mark = &census->marks[upper][i];
        if ((key > mark->key) != upper)
            break;
        mark->count++;
    }
}

static void note_keys(const census_work *work, const int64_t *keys, int64_t count,
                      kv_census *census) {
    uint16_t places[KV_BLOCK];
    int found = kv_select_keys(keys, count, work->body_last + 1, work->body_first - 1, places);
    for (int i = 0; i < found; i++)
        note(work->draws->law, keys[places[i]], census);
}

static const power_sums no_sums = {.least = INFINITY, .most = -INFINITY};

KV_INLINE void merge_sums(power_sums *total, power_sums part) {
    total->count += part.count;
    total->sum += part.sum;
    total->squares += part.squares;
    total->least = part.least < total->least ? part.least : total->least;
    total->most = part.most > total->most ? part.most : total->most;
}

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t lane_mask __attribute__((vector_size(sizeof(lanes))));

KV_INLINE lanes choose(lane_mask mask, lanes yes, lanes no) {
    return (lanes)(((lane_mask)yes & mask) | ((lane_mask)no & ~mask));
}

/* Takes a whole block. Fixed lanes keep the order of the sums the same on every processor. */
KV_HOT static void add_powers(const double *reals, double centre, power_sums *total) {
    lanes zero = {0}, sum = zero, squares = zero, least = zero + total->least,
          most = zero + total->most;
    lane_mask count = {0};
    for (int i = 0; i < KV_BLOCK; i += LANES) {
        lanes x;
        memcpy(&x, reals + i, sizeof x);
        lane_mask finite = x * 0 == 0;
        lanes distance = choose(finite, x - centre, zero);
        count -= finite;
        sum += distance;
        squares += distance * distance;
        least = choose(finite & (x < least), x, least);
        most = choose(finite & (x > most), x, most);
    }
    for (int lane = 0; lane < LANES; lane++)
        merge_sums(total, (power_sums){(double)count[lane], sum[lane], squares[lane], least[lane],
                                       most[lane]});
}

static void sum_block(const census_work *work, int64_t first, int64_t count, power_sums *sums) {
    double reals[KV_BLOCK];
    kv_view_read_reals(&work->draws->view, first, count, reals);
    for (int64_t i = count; i < KV_BLOCK; i++)
        reals[i] = NAN;
    add_powers(reals, work->centre, sums);
}

static void merge_counts(kv_census *total, const kv_census *part) {
    total->nans += part->nans;
    total->outside += part->outside;
    total->at_excluded_bound += part->at_excluded_bound;
    for (int upper = 0; upper < 2; upper++) {
        total->infinities[upper] += part->infinities[upper];
        for (int i = 0; i < total->mark_counts[upper]; i++)
            total->marks[upper][i].count += part->marks[upper][i].count;
    }
}

static void count_chunk(void *context, int64_t chunk) {
    census_work *work = context;
    kv_census part = work->blank;
    power_sums sums = no_sums;
    int64_t keys[KV_BLOCK] = {0}, end = kv_draws_chunk_end(work->draws, chunk);
    for (int64_t at = chunk * work->draws->chunk_size; at < end; at += KV_BLOCK) {
        int64_t count = kv_draws_keys(work->draws, at, end, keys);
        note_keys(work, keys, count, &part);
        if (work->sums)
            sum_block(work, at, count, &sums);
    }
    if (work->sums)
        work->sums[chunk] = sums;
    pthread_mutex_lock(&work->lock);
    merge_counts(work->total, &part);
    pthread_mutex_unlock(&work->lock);
}

static void finish_moments(const census_work *work, kv_census *census) {
    power_sums total = no_sums;
    for (int64_t chunk = 0; chunk < work->draws->chunks; chunk++)
        merge_sums(&total, work->sums[chunk]);
    double shift = total.sum / total.count;
    double variance = fmax(total.squares - shift * total.sum, 0) / (total.count - 1);
    census->least = total.least;
    census->most = total.most;
    census->moments = (kv_moments){work->centre + shift, total.count > 1 ? variance : NAN};
}

bool kv_census_take(const kv_draws *draws, bool with_moments, kv_census *census) {
    const kv_law *law = draws->law;
    census_work work = {.draws = draws, .total = census, .lock = PTHREAD_MUTEX_INITIALIZER};
    place_marks(law, 0, &work.blank);
    place_marks(law, 1, &work.blank);
    *census = work.blank;
    work.body_first = kv_max(census->marks[0][0].key, -law->infinity) + 1;
    work.body_last =
        kv_max(kv_min(census->marks[1][0].key, law->infinity - 1), work.body_first - 1);
    if (with_moments) {
        double median = kv_law_value(law, kv_law_quantile(law, 0.5, false)).real;
        work.centre = isfinite(median) ? median : 0;
        work.sums = kv_allocate((size_t)draws->chunks, sizeof *work.sums);
    }
    bool done = kv_draws_scan(draws, count_chunk, &work);
    if (with_moments)
        finish_moments(&work, census);
    free(work.sums);
    return done;
}
