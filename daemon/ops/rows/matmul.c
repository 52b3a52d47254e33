/* matmul, in tiles of the output. The screen here follows every partial sum, as the bound needs. */
#include "daemon/base/memory.h"
#include "daemon/base/threads.h"
#include "daemon/ops/blas.h"
#include "daemon/ops/rows/exact.h"
#include "daemon/ops/rows/quick_dots.h"
#include "daemon/ops/rows/references.h"

#include <float.h>
#include <stdlib.h>

enum {
    TILE = 64,   /* rows and columns */
    DEPTH = 128, /* terms added to a tile at a time */
    LANES = 8,   /* neighbouring columns, summed side by side */
    CHUNK_TERMS = 1 << 21,
    LINE_OVERHEAD = 32, /* in terms */

    /* A case with this many terms, in all and in each matrix, gets the quick screen first. */
    LARGE_CASE = 1 << 27,
    LARGE_MATRIX = 1 << 18
};

typedef struct {
    double high[LANES], low[LANES], magnitude[LANES], squares[LANES], peak[LANES];
} dots;

typedef struct {
    kv_product *product;
    kv_tile tile;
    kv_survey surveys[2][TILE];
    double panel[TILE][DEPTH + LANES]; /* padded, so that its lines don't share cache sets */
    double across[TILE];
    double columns[TILE / LANES][DEPTH][LANES];
    dots sums[TILE][TILE / LANES];
} screen;

typedef struct {
    bool is_large;
    int64_t lines[2], edge[2], across[2]; /* a matrix's rows and columns, a tile's, and its tiles */
    int64_t matrices[2], products;
    int64_t count, per_chunk;
} tiling;

static bool is_large(const kv_spec *spec) {
    double length = (double)kv_rows_of(spec->inputs).length;
    return spec->dtype != KV_FLOAT64 &&
           length * (double)kv_shape_elements(&spec->outputs->shape) >= LARGE_CASE &&
           length * (double)(kv_matmul_lines(spec, 0) * kv_matmul_lines(spec, 1)) >= LARGE_MATRIX;
}

static tiling tiling_of(const kv_spec *spec) {
    tiling tiles = {.across = {1, 1}, .per_chunk = 1};
    int64_t elements = kv_shape_elements(&spec->outputs->shape);
    if (elements == 0)
        return tiles;
    tiles.is_large = is_large(spec);
    int64_t terms = kv_rows_of(spec->inputs).length + LINE_OVERHEAD;
    for (int k = 0; k < 2; k++) {
        tiles.lines[k] = kv_matmul_lines(spec, k);
        tiles.across[k] = kv_divide_up(tiles.lines[k], tiles.is_large ? KV_QUICK_TILE : TILE);
        tiles.edge[k] = tiles.is_large ? kv_divide_up(tiles.lines[k], tiles.across[k])
                                       : kv_min(tiles.lines[k], TILE);
        tiles.matrices[k] = kv_rows_of(&spec->inputs[k]).count / tiles.lines[k];
        terms *= tiles.edge[k] + LANES / 2;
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

/* For whole tiles, since the shrinker takes no smaller case that needs more memory. */
static uint64_t working_bytes(const kv_spec *spec) {
    tiling tiles = tiling_of(spec);
    if (!tiles.is_large)
        return 0;
    return kv_quick_tile_bytes(kv_min(tiles.lines[0], KV_QUICK_TILE),
                               kv_min(tiles.lines[1], KV_QUICK_TILE)) *
           (uint64_t)kv_min(tiles.count, kv_thread_count());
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

KV_HOT static void add_row(screen *self, int64_t i, int64_t depth) {
    const double *row = self->panel[i];
    for (int64_t group = 0; group * LANES < self->tile.size[1]; group++)
        if (self->product->output.dtype == KV_FLOAT64)
            add_products(&self->sums[i][group], row, self->columns[group][0], depth, true);
        else
            add_products(&self->sums[i][group], row, self->columns[group][0], depth, false);
}

static void read_panel(screen *self, int k, int64_t first, int64_t depth) {
    kv_panel panel = kv_tile_panel(self->product, &self->tile, k, first, depth);
    for (int64_t row = 0; row < panel.rows; row++) {
        kv_panel_read(&panel, row, panel.is_across ? self->across : self->panel[row]);
        for (int64_t i = 0; panel.is_across && i < panel.columns; i++)
            self->panel[i][row] = self->across[i];
    }
    for (int64_t i = 0; i < self->tile.size[k]; i++)
        kv_survey_add(&self->surveys[k][i], self->panel[i], depth);
}

static void add_terms(screen *self, int64_t first, int64_t depth) {
    read_panel(self, 1, first, depth);
    for (int64_t j = 0; j < self->tile.size[1]; j++)
        for (int64_t i = 0; i < depth; i++)
            self->columns[j / LANES][i][j % LANES] = self->panel[j][i];
    read_panel(self, 0, first, depth);
    for (int64_t i = 0; i < self->tile.size[0]; i++)
        add_row(self, i, depth);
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

static kv_estimate estimate_dot(const screen *self, int64_t i, int64_t j, int64_t index) {
    const kv_row *row = &self->product->lines[0];
    const kv_survey *a = &self->surveys[0][i], *b = &self->surveys[1][j];
    const dots *sums = &self->sums[i][j / LANES];
    int64_t lane = j % LANES;
    kv_sum_sizes sizes = {(double)row->rows.length, sums->magnitude[lane], sums->squares[lane],
                          .peak = sums->peak[lane]};
    if (!isfinite(sizes.magnitude))
        return a->largest * b->largest * sizes.count < DBL_MAX / 2
                   ? (kv_estimate){.value = kv_pair_of(sums->high[lane])}
                   : estimate_by_mpfr(row->operands, index);
    kv_pair total = kv_two_sum(sums->high[lane], sums->low[lane]);
    double quantum = a->quantum * b->quantum;
    return (kv_estimate){
        total, kv_dot_doubt(row->line.dtype == KV_FLOAT64, sizes.count, sizes.magnitude, quantum),
        kv_dot_error(&row->arithmetic, sizes, total.high, quantum, a->largest + b->largest)};
}

static void clear_sums(screen *self) {
    for (int k = 0; k < 2; k++)
        for (int64_t i = 0; i < self->tile.size[k]; i++)
            self->surveys[k][i] = kv_survey_none;
    for (int64_t i = 0; i < self->tile.size[0]; i++)
        memset(self->sums[i], 0, (size_t)kv_divide_up(self->tile.size[1], LANES) * sizeof(dots));
}

static void screen_small_tile(screen *self) {
    kv_row_output *output = &self->product->output;
    int64_t length = self->product->lines[0].rows.length;
    clear_sums(self);
    for (int64_t first = 0; first < length; first += DEPTH) {
        if (first / DEPTH % 64 == 63 && !kv_output_flush(output))
            return;
        add_terms(self, first, kv_min(length - first, DEPTH));
    }
    for (int64_t i = 0; i < self->tile.size[0]; i++)
        for (int64_t j = 0; j < self->tile.size[1]; j++) {
            int64_t index = self->tile.first_output + i * self->product->columns + j;
            if (kv_dtypes[output->dtype].is_float)
                kv_output_estimate(output, index, estimate_dot(self, i, j, index));
            else /* a double holds any sum of products of bytes */
                kv_output_integer(output, index, (int64_t)self->sums[i][j / LANES].high[j % LANES]);
        }
}

static void screen_tile(screen *self, const kv_tile *whole) {
    for (int64_t i = 0; i < whole->size[0]; i += TILE)
        for (int64_t j = 0; j < whole->size[1] && !self->product->output.stopped; j += TILE) {
            self->tile =
                (kv_tile){whole->first_output + i * self->product->columns + j,
                          {whole->first_line[0] + i, whole->first_line[1] + j},
                          {kv_min(whole->size[0] - i, TILE), kv_min(whole->size[1] - j, TILE)}};
            screen_small_tile(self);
        }
}

static kv_tile tile_at(const kv_operands *operands, const tiling *tiles, int64_t number) {
    int64_t corner[2] = {number / tiles->across[1] % tiles->across[0] * tiles->edge[0],
                         number % tiles->across[1] * tiles->edge[1]};
    int64_t matrix = number / tiles->across[1] / tiles->across[0];
    kv_tile tile = {.first_output =
                        (matrix * tiles->lines[0] + corner[0]) * tiles->lines[1] + corner[1]};
    for (int k = 0; k < 2; k++) {
        /* Among many tiny matrices, the general way costs more than the product. */
        if (tiles->matrices[k] == 1 || tiles->matrices[k] == tiles->products)
            tile.first_line[k] =
                (tiles->matrices[k] > 1 ? matrix : 0) * tiles->lines[k] + corner[k];
        else
            tile.first_line[k] = kv_row_behind(operands, k, tile.first_output);
        tile.size[k] = kv_min(tiles->lines[k] - corner[k], tiles->edge[k]);
    }
    return tile;
}

static void read_tiles(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink,
                       bool quickly) {
    tiling tiles = tiling_of(operands->spec);
    kv_product product;
    screen *full = quickly ? NULL : kv_allocate(1, sizeof *full);
    if (full)
        full->product = &product;
    product.columns = tiles.lines[1];
    kv_output_open(&product.output, operands, sink);
    for (int k = 0; k < 2; k++)
        kv_row_open(&product.lines[k], operands, k, NULL);
    int64_t end = kv_min((chunk + 1) * tiles.per_chunk, tiles.count);
    for (int64_t number = chunk * tiles.per_chunk; number < end && !product.output.stopped;
         number++) {
        kv_tile tile = tile_at(operands, &tiles, number);
        if (full)
            screen_tile(full, &tile);
        else
            kv_screen_tile_quickly(&product, &tile);
    }
    kv_output_flush(&product.output);
    for (int k = 0; k < 2; k++)
        kv_row_close(&product.lines[k]);
    free(full);
}

static void read_chunk(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink) {
    read_tiles(operands, chunk, sink, false);
}

static bool read_chunk_quickly(const kv_operands *operands, int64_t chunk,
                               kv_reference_sink *sink) {
    if (!is_large(operands->spec) || !kv_blas_is_sound())
        return false;
    read_tiles(operands, chunk, sink, true);
    return true;
}

const kv_reference kv_matmul_reference = {
    KV_BOUNDED,         .working_bytes = working_bytes,     .count_chunks = count_chunks,
    .read = read_chunk, .read_quickly = read_chunk_quickly, .exact = exact_dot};
