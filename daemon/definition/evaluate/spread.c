#include "daemon/definition/evaluate/spread.h"

#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/nodes.h"
#include "kernels/tensor/convert.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLED = 4096 };

/* In spreads. docs/derivations/calibration.md gives what real kernels reach. */
static const double element_limit = 100;

/* Few draws may all fall close by chance, so an element's spread is at least this share of what
 * elements of its radius usually have. */
static const double least_usual_share = 0.25;

typedef struct {
    kv_derived *output;
    const kv_work *draw;
    double usual_share;
} job;

uint64_t kv_derived_sample_bytes(int64_t elements) {
    return (uint64_t)kv_min(elements, MOST_SAMPLED) * KV_MOST_DRAWS * sizeof(double);
}

/* One from each of `sampled` stretches, at no fixed place in it, so that every column has its turn.
 */
static int64_t sample_at(const kv_derived *output, int64_t i) {
    int64_t stretch = output->stretch;
    return stretch == 1 ? i : i * stretch + (int64_t)((uint32_t)i * 2654435761U >> 8) % stretch;
}

/* The errors are scaled by the value's binade, so that their squares stay within a double. */
KV_INLINE double scale_of(double value) {
    double binade = kv_binade(value);
    return ((binade > 0x1p-400) & (binade < 0x1p400)) ? 1
           : binade > 1                               ? 0x1p-600
           : binade > 0                               ? 0x1p500
                                                      : 1;
}

KV_HOT static void add_squares(const kv_derived *output, int64_t first, int64_t count,
                               const double *drawn) {
    const double *values = output->values + first;
    double *restrict squares = output->spreads + first;
    bool is_first = output->draws == 0;
    for (int64_t i = 0; i < count; i++) {
        double error = (drawn[i] - values[i]) * scale_of(values[i]);
        squares[i] = (is_first ? 0 : squares[i]) + error * error;
    }
}

static void take_samples(const kv_derived *output, int64_t first, int64_t count,
                         const double *drawn) {
    int64_t stretch = output->stretch;
    int64_t end = kv_min(kv_divide_up(first + count, stretch), output->sampled);
    double *samples = output->samples + output->draws * output->sampled;
    for (int64_t n = first / stretch; n < end; n++) {
        int64_t i = sample_at(output, n);
        if (i >= first && i < first + count)
            samples[n] = drawn[i - first] - output->values[i];
    }
}

static void measure_draw(const void *context, int64_t start, int64_t end) {
    const job *work = context;
    const double *stored = work->draw->out.values;
    _Alignas(64) double scratch[KV_BLOCK];
    for (int64_t first = start; first < end; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, end - first);
        if (!stored)
            kv_compute_blocks(work->draw, first, count, (kv_cells){scratch, NULL});
        add_squares(work->output, first, count, stored ? stored + first : scratch);
        take_samples(work->output, first, count, stored ? stored + first : scratch);
    }
}

bool kv_derived_add_draw(kv_derived *output, const kv_work *draw) {
    output->sampled = kv_min(output->elements, MOST_SAMPLED);
    output->stretch = output->elements / kv_max(output->sampled, 1);
    if (!output->samples)
        output->samples = kv_allocate(1, kv_derived_sample_bytes(output->elements));
    bool done = kv_run_ranges(draw->pass, output->elements, KV_PASS_CHUNK, measure_draw,
                              &(job){output, .draw = draw});
    output->draws++;
    return done;
}

KV_INLINE double spread_at(const kv_derived *output, int64_t i) {
    return sqrt(output->spreads[i] / (output->draws - 1)) / scale_of(output->values[i]);
}

static double usual_share(const kv_derived *output) {
    double total = 0, counted = 0;
    for (int64_t n = 0; n < output->sampled; n++) {
        int64_t i = sample_at(output, n);
        double share = spread_at(output, i) / output->limits[i];
        bool counts = isfinite(share) && output->limits[i] < INFINITY;
        total += counts ? fmin(share, 1) : 0;
        counted += counts;
    }
    return counted > 0 ? total / counted : 0;
}

/* What an element with no finite radius usually has. Its own draws may show nothing, if a relu or a
 * maximum after the unstable step hid its error in each of them. */
static double usual_unbounded_spread(const kv_derived *output, int64_t first, int64_t end) {
    double totals[2] = {0}, counts[2] = {0};
    int64_t unbounded = 0;
    for (int64_t i = first; i < end; i++)
        unbounded += output->limits[i] == INFINITY;
    for (int64_t i = first; unbounded && i < end; i++) {
        double spread = spread_at(output, i);
        totals[output->limits[i] == INFINITY] += spread < INFINITY ? spread : 0;
        counts[output->limits[i] == INFINITY] += spread < INFINITY;
    }
    return fmax(totals[0] / fmax(counts[0], 1), totals[1] / fmax(counts[1], 1));
}

/* The rounding to the output's dtype alone has a spread of 0.29 ULP. */
KV_HOT static void set_limits(const void *context, int64_t first, int64_t end) {
    const job *work = context;
    const kv_derived output = *work->output;
    const kv_dtype_traits *traits = &kv_dtypes[output.dtype];
    double epsilon = traits->is_float ? traits->epsilon : 0,
           least = traits->is_float ? traits->min_subnormal : 1;
    double unbounded = usual_unbounded_spread(&output, first, end);
    for (int64_t i = first; i < end; i++) {
        double radius = output.limits[i], drawn = spread_at(&output, i);
        double floor = 0.29 * kv_larger(kv_binade(output.values[i]) * epsilon, least);
        double usual = radius < INFINITY ? work->usual_share * radius : unbounded;
        double spread = kv_larger(drawn, kv_larger(least_usual_share * usual, floor));
        bool known = (drawn < INFINITY) & (spread < INFINITY) & (radius > 0);
        output.spreads[i] = known ? spread : 0;
        output.limits[i] =
            (known & (element_limit * spread < radius)) ? element_limit * spread : radius;
    }
}

/* A pooled figure varies as much as it does between the draws: little if the elements err apart,
 * and as much as one element's if they err together. Fewer draws show that less surely. */
static kv_pooled_limits pool_limits(const kv_derived *output) {
    double squares[KV_MOST_DRAWS] = {0}, biases[KV_MOST_DRAWS] = {0}, pooled = 0, mean_square = 0;
    for (int64_t n = 0; n < output->sampled; n++) {
        int64_t i = sample_at(output, n);
        pooled += output->spreads[i] > 0;
        for (int k = 0; output->spreads[i] > 0 && k < output->draws; k++) {
            double error = output->samples[k * output->sampled + n] / output->spreads[i];
            squares[k] += error * error;
            biases[k] += output->values[i] < 0 ? -error : error;
            mean_square += error * error / output->draws;
        }
    }
    double scatter = 0, lean = 0, chance = 1 / sqrt(fmax(pooled, 1));
    for (int k = 0; mean_square > 0 && k < output->draws; k++) {
        scatter += pow(squares[k] / mean_square - 1, 2) / output->draws;
        lean += pow(biases[k] / pooled, 2) / output->draws;
    }
    double margin = output->draws >= 16 ? 6 : output->draws >= 8 ? 9 : 18;
    /* In float32 and beyond, the bias of a sound exp is as large as a truncation's. */
    bool has_bias_limit = kv_dtypes[output->dtype].size <= 2 || !kv_dtypes[output->dtype].is_float;
    return (kv_pooled_limits){KV_RMS_LIMIT + margin * fmax(sqrt(scatter), chance),
                              has_bias_limit ? KV_BIAS_LIMIT + margin * fmax(sqrt(lean), chance)
                                             : INFINITY};
}

bool kv_derived_finish(kv_derived *output, const kv_pass *pass) {
    job work = {output, .usual_share = usual_share(output)};
    bool done = kv_run_ranges(pass, output->elements, KV_PASS_CHUNK, set_limits, &work);
    output->pool = pool_limits(output);
    return done;
}

void kv_derived_free(kv_derived *output) {
    free(output->samples);
}
