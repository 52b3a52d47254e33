/* matmul, in tiles of the output. Each result is a dot product, judged as a sum of its terms. */
#include "daemon/base/memory.h"
#include "daemon/ops/rows/exact.h"
#include "daemon/ops/rows/references.h"

#include <float.h>
#include <stdlib.h>

enum {
    TILE = 64,   /* rows and columns */
    DEPTH = 128, /* terms added to a tile at a time */
    LANES = 4,   /* neighbouring columns, summed side by side */
    CHUNK_TERMS = 1 << 21,
    LINE_OVERHEAD = 32 /* in terms */
};

typedef struct {
    double high[LANES], low[LANES], magnitude[LANES], squares[LANES], peak[LANES];
} dots;

typedef struct {
    kv_row lines[2]; /* the first input's rows and the second's columns */
    kv_row_output output;
    int64_t first_output, first_line[2], size[2];
    kv_survey surveys[2][TILE];
    double columns[TILE / LANES][DEPTH][LANES];
    dots sums[TILE][TILE / LANES];
} tile;

typedef struct {
    int64_t lines[2], across[2]; /* a matrix's rows and columns, and its tiles along each */
    int64_t matrices[2], products;
    int64_t count, per_chunk;
} tiling;

static tiling tiling_of(const kv_spec *spec) {
    tiling tiles = {.across = {1, 1}, .per_chunk = 1};
    int64_t elements = kv_shape_elements(&spec->outputs->shape);
    if (elements == 0)
        return tiles;
    int64_t terms = kv_rows_of(spec->inputs).length + LINE_OVERHEAD;
    for (int k = 0; k < 2; k++) {
        tiles.lines[k] = kv_matmul_lines(spec, k);
        tiles.across[k] = kv_divide_up(tiles.lines[k], TILE);
        tiles.matrices[k] = kv_rows_of(&spec->inputs[k]).count / tiles.lines[k];
        terms *= kv_min(tiles.lines[k], TILE) + LANES;
    }
    tiles.products = elements / tiles.lines[0] / tiles.lines[1];
    tiles.count = tiles.products * tiles.across[0] * tiles.across[1];
    tiles.per_chunk = kv_divide_up(CHUNK_TERMS, terms);
    return tiles;
}

static int64_t count_chunks(const kv_operands *operands) {
    tiling tiles = tiling_of(operands->spec);
    return kv_divide_up(tiles.count, tiles.per_chunk);
}

/* A double holds the product of narrower floats exactly, so only float64 needs pairs. */
KV_INLINE void add_products(dots *sums, const double *row, const double *columns, int64_t depth,
                            bool in_pairs) {
    dots running = *sums;
    for (int64_t i = 0; i < depth; i++) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) {
            double a = row[i], b = columns[i * LANES + lane], product = a * b;
            if (in_pairs)
                running.low[lane] +=
                    kv_two_sum(running.high[lane], product).low + kv_two_product(a, b).low;
            running.high[lane] += product;
            running.magnitude[lane] += fabs(product);
            running.squares[lane] += product * product;
            running.peak[lane] = kv_larger(fabs(running.high[lane]), running.peak[lane]);
        }
    }
    *sums = running;
}

KV_HOT static void add_row(tile *work, int64_t i, const double *row, int64_t depth) {
    for (int64_t group = 0; group * LANES < work->size[1]; group++)
        if (work->output.dtype == KV_FLOAT64)
            add_products(&work->sums[i][group], row, work->columns[group][0], depth, true);
        else
            add_products(&work->sums[i][group], row, work->columns[group][0], depth, false);
}

static void read_line(tile *work, int k, int64_t i, int64_t first, int64_t depth, double *values) {
    kv_row_select(&work->lines[k], work->first_line[k] + i);
    kv_view_read_reals(&work->lines[k].line, first, depth, values);
    kv_survey_add(&work->surveys[k][i], values, depth);
}

static void add_terms(tile *work, int64_t first, int64_t depth) {
    double values[DEPTH];
    for (int64_t j = 0; j < work->size[1]; j++) {
        read_line(work, 1, j, first, depth, values);
        for (int64_t i = 0; i < depth; i++)
            work->columns[j / LANES][i][j % LANES] = values[i];
    }
    for (int64_t i = 0; i < work->size[0]; i++) {
        read_line(work, 0, i, first, depth, values);
        add_row(work, i, values, depth);
    }
}

static double dot_error(const kv_arithmetic *arithmetic, kv_sum_sizes sizes, double total,
                        const kv_survey *a, const kv_survey *b) {
    double quantum = a->quantum * b->quantum, error = 0;
    if (!kv_sum_is_exact(arithmetic, &sizes, quantum)) {
        /* Measuring the drift would take a second product. It is estimated from how alike the terms
         * are: 1 if all are equal, and about 1/n if their mean is zero. */
        double likeness = total * total / (sizes.count * sizes.squares);
        sizes.drift =
            (likeness < 1 ? likeness : 1) * sizes.count * arithmetic->unit * sizes.peak / 2;
        error = kv_sum_error(arithmetic, &sizes);
    }
    if (quantum < arithmetic->underflow)
        error += sizes.count * arithmetic->underflow;
    if (arithmetic->tf32_factors)
        error += 0x1p-9 * fmin(sizes.magnitude, fabs(total) + 2 * sqrt(sizes.squares));
    if (arithmetic->flushed > 0)
        error += sizes.count * arithmetic->flushed * (a->largest + b->largest);
    return error;
}

static double dot_doubt(kv_dtype dtype, const kv_sum_sizes *sizes, double quantum) {
    double share = (sizes->count + 2) * DBL_EPSILON;
    if (quantum == 0)
        return share * sizes->magnitude + sizes->count * DBL_TRUE_MIN;
    if (sizes->magnitude <= 0x1p52 * quantum)
        return 0;
    return (dtype == KV_FLOAT64 ? share * share : share) * sizes->magnitude;
}

static void exact_dot(const kv_operands *operands, int64_t index, const kv_number *inputs,
                      mpfr_t result) {
    (void)inputs;
    kv_row lines[2];
    for (int k = 0; k < 2; k++) {
        kv_row_open(&lines[k], operands, k, NULL);
        kv_row_select(&lines[k], kv_row_behind(operands, k, index));
    }
    MPFR_DECL_INIT(sum, KV_UNROUNDED_BITS);
    mpfr_set_zero(sum, 1);
    for (kv_row_block a = {0}, b = {0}; kv_row_next(&lines[0], &a) && kv_row_next(&lines[1], &b);)
        kv_exact_add_products(sum, a.reals, b.reals, a.count);
    kv_exact_round(result, sum);
    for (int k = 0; k < 2; k++)
        kv_row_close(&lines[k]);
}

/* For float64 terms so large that the screen itself has overflowed. */
static kv_estimate estimate_by_mpfr(const kv_operands *operands, int64_t index) {
    MPFR_DECL_INIT(exact, KV_EXACT_BITS);
    exact_dot(operands, index, NULL, exact);
    double value = mpfr_get_d(exact, MPFR_RNDN), doubt = fabs(value) * DBL_EPSILON;
    return (kv_estimate){kv_pair_of(value), doubt,
                         doubt * (double)kv_rows_of(operands->spec->inputs).length};
}

static kv_estimate estimate_dot(const tile *work, int64_t i, int64_t j, int64_t index) {
    const kv_row *row = &work->lines[0];
    const kv_survey *a = &work->surveys[0][i], *b = &work->surveys[1][j];
    const dots *sums = &work->sums[i][j / LANES];
    int64_t lane = j % LANES;
    kv_sum_sizes sizes = {(double)row->rows.length, sums->magnitude[lane], sums->squares[lane],
                          .peak = sums->peak[lane]};
    if (!isfinite(sizes.magnitude))
        return a->largest * b->largest * sizes.count < DBL_MAX / 2
                   ? (kv_estimate){.value = kv_pair_of(sums->high[lane])}
                   : estimate_by_mpfr(row->operands, index);
    kv_pair total = kv_two_sum(sums->high[lane], sums->low[lane]);
    return (kv_estimate){total, dot_doubt(row->line.dtype, &sizes, a->quantum * b->quantum),
                         dot_error(&row->arithmetic, sizes, total.high, a, b)};
}

static void start_tile(tile *work, const tiling *tiles, int64_t number) {
    int64_t corner[2] = {number / tiles->across[1] % tiles->across[0] * TILE,
                         number % tiles->across[1] * TILE};
    int64_t matrix = number / tiles->across[1] / tiles->across[0];
    work->first_output = (matrix * tiles->lines[0] + corner[0]) * tiles->lines[1] + corner[1];
    for (int k = 0; k < 2; k++) {
        /* Among many tiny matrices, the general way costs more than the product. */
        if (tiles->matrices[k] == 1 || tiles->matrices[k] == tiles->products)
            work->first_line[k] =
                (tiles->matrices[k] > 1 ? matrix : 0) * tiles->lines[k] + corner[k];
        else
            work->first_line[k] = kv_row_behind(work->lines[k].operands, k, work->first_output);
        work->size[k] = kv_min(tiles->lines[k] - corner[k], TILE);
        for (int64_t i = 0; i < work->size[k]; i++)
            work->surveys[k][i] = kv_survey_none;
    }
    for (int64_t i = 0; i < work->size[0]; i++)
        memset(work->sums[i], 0, (size_t)kv_divide_up(work->size[1], LANES) * sizeof(dots));
}

static void screen_tile(tile *work, int64_t columns) {
    int64_t length = work->lines[0].rows.length;
    for (int64_t first = 0; first < length; first += DEPTH) {
        if (first / DEPTH % 64 == 63 && !kv_output_flush(&work->output))
            return;
        add_terms(work, first, kv_min(length - first, DEPTH));
    }
    for (int64_t i = 0; i < work->size[0]; i++)
        for (int64_t j = 0; j < work->size[1]; j++) {
            int64_t index = work->first_output + i * columns + j;
            if (kv_dtypes[work->output.dtype].is_float)
                kv_output_estimate(&work->output, index, estimate_dot(work, i, j, index));
            else /* a double holds any sum of products of bytes */
                kv_output_integer(&work->output, index,
                                  (int64_t)work->sums[i][j / LANES].high[j % LANES]);
        }
}

static void read_chunk(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink) {
    tiling tiles = tiling_of(operands->spec);
    tile *work = kv_allocate(1, sizeof *work);
    kv_output_open(&work->output, operands, sink);
    for (int k = 0; k < 2; k++)
        kv_row_open(&work->lines[k], operands, k, NULL);
    int64_t end = kv_min((chunk + 1) * tiles.per_chunk, tiles.count);
    for (int64_t number = chunk * tiles.per_chunk; number < end && !work->output.stopped;
         number++) {
        start_tile(work, &tiles, number);
        screen_tile(work, tiles.lines[1]);
    }
    kv_output_flush(&work->output);
    for (int k = 0; k < 2; k++)
        kv_row_close(&work->lines[k]);
    free(work);
}

const kv_reference kv_matmul_reference = {KV_BOUNDED, .count_chunks = count_chunks,
                                          .read = read_chunk, .exact = exact_dot};
