#include "daemon/ops/rows/quick_dots.h"

#include "daemon/base/memory.h"
#include "daemon/ops/blas.h"

#include <stdlib.h>

enum { DEPTH = KV_BLOCK, PITCH = DEPTH + 16 /* so that lines don't share cache sets */ };

/* The squares are summed in float32, with each line's largest scaled to between 1 and 4. Smaller
 * ones than this are dropped, since subnormal products would be slow. */
static const double least_square = 0x1p-60;
static const double squares_doubt = (DEPTH + 4) * 0x1p-23;

/* DEPTH terms of one input's lines. */
typedef struct {
    double *values;
    float *squares;
    double scales[KV_QUICK_TILE];     /* that undo each line's scaling of them */
    kv_survey surveys[KV_QUICK_TILE]; /* of all the terms so far */
} panel;

typedef struct {
    kv_product *product;
    const kv_tile *tile;
    bool is_float;
    panel panels[2];
    double *totals, *squares, *peaks;
    float *new_squares;
} screen;

static size_t count_cells(int64_t rows, int64_t columns, int arrays) {
    return (size_t)(arrays * rows * columns + (rows + columns) * PITCH);
}

/* BLAS packs the panels again. */
uint64_t kv_quick_tile_bytes(int64_t rows, int64_t columns) {
    return sizeof(screen) +
           (count_cells(rows, columns, 3) + count_cells(rows, columns, 0)) * sizeof(double) +
           count_cells(rows, columns, 1) * sizeof(float);
}

KV_HOT static void square_line(panel *self, int64_t line, int64_t depth) {
    const double *values = self->values + line * PITCH;
    float *squares = self->squares + line * PITCH;
    kv_survey_add(&self->surveys[line], values, depth);
    double binade = kv_binade(self->surveys[line].largest), scale = binade > 0 ? 1 / binade : 0;
    self->scales[line] = binade * binade;
    for (int64_t i = 0; i < depth; i++) {
        double square = (values[i] * scale) * (values[i] * scale);
        squares[i] = (float)(square >= least_square ? square : 0);
    }
}

KV_HOT static void update_sizes(const screen *self, int64_t row) {
    int64_t columns = self->tile->size[1], first = row * columns;
    const double *totals = self->totals + first, *scales = self->panels[1].scales;
    const double scale = self->panels[0].scales[row];
    const float *new_squares = self->new_squares + first;
    double *restrict squares = self->squares + first, *restrict peaks = self->peaks + first;
    for (int64_t j = 0; j < columns; j++) {
        squares[j] += new_squares[j] * scale * scales[j];
        peaks[j] = kv_larger(fabs(totals[j]), peaks[j]);
    }
}

static void add_terms(screen *self, int64_t first, int depth) {
    int rows = (int)self->tile->size[0], columns = (int)self->tile->size[1];
    panel *a = &self->panels[0], *b = &self->panels[1];
    for (int k = 0; k < 2; k++) {
        kv_tile_read(self->product, self->tile, k, first, depth, self->panels[k].values, PITCH);
        for (int64_t line = 0; self->is_float && line < self->tile->size[k]; line++)
            square_line(&self->panels[k], line, depth);
    }
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, columns, depth, 1, a->values, PITCH,
                b->values, PITCH, 1, self->totals, columns);
    if (!self->is_float)
        return;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, columns, depth, 1, a->squares, PITCH,
                b->squares, PITCH, 0, self->new_squares, columns);
    for (int64_t row = 0; row < rows; row++)
        update_sizes(self, row);
}

/* The doubt comes from the most that each size can be, and the error from the least. */
static kv_estimate estimate_dot(const screen *self, int64_t i, int64_t j) {
    const kv_row *row = &self->product->lines[0];
    const kv_survey *a = &self->panels[0].surveys[i], *b = &self->panels[1].surveys[j];
    int64_t cell = i * self->tile->size[1] + j;
    double total = self->totals[cell], count = (double)row->rows.length;
    if (!isfinite(total))
        return (kv_estimate){.value = kv_pair_of(total)};
    double largest = a->largest * b->largest, least = self->squares[cell] * (1 - squares_doubt);
    double most =
        self->squares[cell] * (1 + squares_doubt) + 4 * count * least_square * largest * largest;
    double doubt =
        kv_dot_doubt(row->line.dtype, count, sqrt(count * most), a->quantum * b->quantum);
    kv_sum_sizes sizes = {.count = count};
    double least_total = 0;
    if (least > 0) {
        sizes.squares = least;
        sizes.peak = kv_larger(self->peaks[cell] - 2 * doubt, 0) * (1 - squares_doubt);
        sizes.magnitude = kv_larger(kv_larger(least / largest, sqrt(least)), sizes.peak);
        least_total = kv_larger(fabs(total) - 2 * doubt, 0) * (least / most);
    }
    return (kv_estimate){kv_pair_of(total), doubt,
                         kv_dot_error(&row->arithmetic, sizes, least_total, a, b)};
}

static void give_results(const screen *self) {
    kv_row_output *output = &self->product->output;
    const kv_tile *tile = self->tile;
    for (int64_t i = 0; i < tile->size[0] && !output->stopped; i++)
        for (int64_t j = 0; j < tile->size[1]; j++) {
            int64_t index = tile->first_output + i * self->product->columns + j;
            if (self->is_float)
                kv_output_estimate(output, index, estimate_dot(self, i, j));
            else
                kv_output_integer(output, index, (int64_t)self->totals[i * tile->size[1] + j]);
        }
}

static screen *open_screen(kv_product *product, const kv_tile *tile) {
    int64_t rows = tile->size[0], columns = tile->size[1], cells = rows * columns;
    screen *self = kv_allocate(1, sizeof *self);
    self->product = product;
    self->tile = tile;
    self->is_float = kv_dtypes[product->output.dtype].is_float;
    self->totals = kv_allocate(count_cells(rows, columns, 3), sizeof(double));
    self->squares = self->totals + cells;
    self->peaks = self->squares + cells;
    self->new_squares = kv_allocate(count_cells(rows, columns, 1), sizeof(float));
    for (int k = 0; k < 2; k++) {
        self->panels[k].values = self->peaks + cells + k * rows * PITCH;
        self->panels[k].squares = self->new_squares + cells + k * rows * PITCH;
        for (int64_t line = 0; line < tile->size[k]; line++)
            self->panels[k].surveys[line] = kv_survey_none;
    }
    return self;
}

void kv_screen_tile_quickly(kv_product *product, const kv_tile *tile) {
    screen *self = open_screen(product, tile);
    int64_t length = product->lines[0].rows.length;
    for (int64_t first = 0; first < length && kv_output_flush(&product->output); first += DEPTH)
        add_terms(self, first, (int)kv_min(length - first, DEPTH));
    give_results(self);
    free(self->totals);
    free(self->new_squares);
    free(self);
}
