#include "daemon/ops/rows/quick_dots.h"

#include "daemon/base/memory.h"
#include "daemon/ops/blas.h"

#include <stdlib.h>

enum { DEPTH = KV_BLOCK, PITCH = DEPTH + 16 /* so that lines don't share cache sets */ };

/* The squares are summed in float32, with each line's largest scaled to between 1 and 4. Smaller
 * ones than this are dropped, since subnormal products would be slow. */
static const double least_square = 0x1p-60;
static const double squares_doubt = (DEPTH + 4) * 0x1p-23;

/* DEPTH terms of one input's lines, in the order of its kv_panel. */
typedef struct {
    bool is_across;
    double *values;
    float *squares;
    double binades[KV_QUICK_TILE]; /* that each line was divided by before it was squared */
    double largest[KV_QUICK_TILE], quanta[KV_QUICK_TILE]; /* as kv_survey's, of the terms so far */
} panel;

typedef struct {
    kv_product *product;
    const kv_tile *tile;
    bool is_float;
    panel panels[2];
    double *totals, *squares, *peaks;
    float *new_squares;
} screen;

enum { PANEL_CELLS = KV_BLOCK * PITCH };

/* In doubles. The panels' values and squares, the tile's three sums, and its new squares. */
static size_t count_scratch(int64_t cells) {
    return (size_t)(3 * (int64_t)PANEL_CELLS + 3 * cells + kv_divide_up(cells, 2) +
                    KV_LINE_DOUBLES);
}

/* BLAS packs the panels again. */
uint64_t kv_quick_tile_bytes(int64_t rows, int64_t columns) {
    return (count_scratch(rows * columns) + 2 * (size_t)PANEL_CELLS) * sizeof(double);
}

KV_INLINE double reciprocal_of(double binade) {
    return binade > 0 ? 1 / binade : 0;
}

KV_INLINE float square_of(double scaled) {
    return (float)(scaled * scaled >= least_square ? scaled * scaled : 0);
}

KV_HOT static void square_line(panel *self, int64_t line, int64_t depth) {
    const double *values = self->values + line * PITCH;
    float *squares = self->squares + line * PITCH;
    kv_survey survey = {self->largest[line], .quantum = self->quanta[line]};
    kv_survey_add(&survey, values, depth);
    self->largest[line] = survey.largest;
    self->quanta[line] = survey.quantum;
    self->binades[line] = kv_binade(survey.largest);
    double scale = reciprocal_of(self->binades[line]);
    for (int64_t i = 0; i < depth; i++)
        squares[i] = square_of(values[i] * scale);
}

KV_HOT static void survey_across(panel *self, const double *restrict values, int64_t lines) {
    for (int64_t j = 0; j < lines; j++) {
        double size = fabs(values[j]) < INFINITY ? fabs(values[j]) : 0, bit = kv_quantum_of(size);
        self->largest[j] = kv_larger(size, self->largest[j]);
        self->quanta[j] = bit < self->quanta[j] ? bit : self->quanta[j];
    }
}

KV_HOT static void square_across(panel *self, int64_t lines, int64_t depth) {
    double scales[KV_QUICK_TILE];
    for (int64_t j = 0; j < lines; j++) {
        self->binades[j] = kv_binade(self->largest[j]);
        scales[j] = reciprocal_of(self->binades[j]);
    }
    for (int64_t i = depth - 1; i >= 0; i--) /* the last are still in the cache */
        for (int64_t j = 0; j < lines; j++)
            self->squares[i * PITCH + j] = square_of(self->values[i * PITCH + j] * scales[j]);
}

static void read_panel(screen *self, int k, int64_t first, int64_t depth) {
    kv_panel source = kv_tile_panel(self->product, self->tile, k, first, depth);
    panel *own = &self->panels[k];
    own->is_across = source.is_across;
    for (int64_t row = 0; row < source.rows; row++) {
        kv_panel_read(&source, row, own->values + row * PITCH);
        if (self->is_float && own->is_across)
            survey_across(own, own->values + row * PITCH, source.columns);
        else if (self->is_float)
            square_line(own, row, depth);
    }
    if (self->is_float && own->is_across)
        square_across(own, source.columns, depth);
}

KV_HOT static void update_sizes(const screen *self, int64_t row) {
    int64_t columns = self->tile->size[1], first = row * columns;
    const double *totals = self->totals + first, *binades = self->panels[1].binades;
    const double binade = self->panels[0].binades[row];
    const float *new_squares = self->new_squares + first;
    double *restrict squares = self->squares + first, *restrict peaks = self->peaks + first;
    for (int64_t j = 0; j < columns; j++) {
        squares[j] += new_squares[j] * (binade * binades[j]) * (binade * binades[j]);
        peaks[j] = kv_larger(fabs(totals[j]), peaks[j]);
    }
}

static void add_terms(screen *self, int64_t first, int depth) {
    int rows = (int)self->tile->size[0], columns = (int)self->tile->size[1];
    panel *a = &self->panels[0], *b = &self->panels[1];
    for (int k = 0; k < 2; k++)
        read_panel(self, k, first, depth);
    CBLAS_TRANSPOSE first_order = a->is_across ? CblasTrans : CblasNoTrans,
                    second_order = b->is_across ? CblasNoTrans : CblasTrans;
    cblas_dgemm(CblasRowMajor, first_order, second_order, rows, columns, depth, 1, a->values, PITCH,
                b->values, PITCH, 1, self->totals, columns);
    if (!self->is_float)
        return;
    cblas_sgemm(CblasRowMajor, first_order, second_order, rows, columns, depth, 1, a->squares,
                PITCH, b->squares, PITCH, 0, self->new_squares, columns);
    for (int64_t row = 0; row < rows; row++)
        update_sizes(self, row);
}

/* The doubt comes from the most that each size can be, and the error from the least. */
KV_HOT static void estimate_row(const screen *self, int64_t i, double *restrict doubts,
                                double *restrict errors) {
    const kv_arithmetic arithmetic = self->product->lines[0].arithmetic;
    const panel *a = &self->panels[0], *b = &self->panels[1];
    int64_t columns = self->tile->size[1], first = i * columns;
    const double *totals = self->totals + first, *squares = self->squares + first,
                 *peaks = self->peaks + first;
    double count = (double)self->product->lines[0].rows.length;
    for (int64_t j = 0; j < columns; j++) {
        double largest = a->largest[i] * b->largest[j], quantum = a->quanta[i] * b->quanta[j];
        double least = squares[j] * (1 - squares_doubt);
        double most =
            squares[j] * (1 + squares_doubt) + 4 * count * least_square * largest * largest;
        double doubt = kv_dot_doubt(false, count, sqrt(count * most), quantum);
        double peak = least > 0 ? kv_larger(peaks[j] - 2 * doubt, 0) * (1 - squares_doubt) : 0;
        double total = kv_larger((fabs(totals[j]) - 2 * doubt) * (least / most), 0);
        double magnitude = kv_larger(least / largest, kv_larger(sqrt(least), peak));
        doubts[j] = doubt;
        errors[j] = kv_dot_error(&arithmetic, (kv_sum_sizes){count, magnitude, least, .peak = peak},
                                 total, quantum, a->largest[i] + b->largest[j]);
    }
}

static void give_row(const screen *self, int64_t i) {
    kv_row_output *output = &self->product->output;
    int64_t columns = self->tile->size[1];
    int64_t first = self->tile->first_output + i * self->product->columns;
    const double *totals = self->totals + i * columns;
    double doubts[KV_QUICK_TILE], errors[KV_QUICK_TILE];
    if (!self->is_float) {
        for (int64_t j = 0; j < columns; j++)
            kv_output_integer(output, first + j, (int64_t)totals[j]);
        return;
    }
    estimate_row(self, i, doubts, errors);
    for (int64_t j = 0; j < columns; j++)
        kv_output_estimate(output, first + j,
                           (kv_estimate){kv_pair_of(totals[j]), doubts[j], errors[j]});
}

static void lay_out(screen *self, double *scratch) {
    int64_t cells = self->tile->size[0] * self->tile->size[1];
    for (int k = 0; k < 2; k++, scratch += PANEL_CELLS + PANEL_CELLS / 2) {
        self->panels[k].values = scratch;
        self->panels[k].squares = (float *)(scratch + PANEL_CELLS);
        for (int64_t line = 0; line < self->tile->size[k]; line++)
            self->panels[k].quanta[line] = kv_survey_none.quantum;
    }
    self->totals = memset(scratch, 0, (size_t)(3 * cells) * sizeof(double));
    self->squares = self->totals + cells;
    self->peaks = self->squares + cells;
    self->new_squares = (float *)(self->peaks + cells);
}

void kv_screen_tile_quickly(kv_product *product, const kv_tile *tile) {
    screen self = {product, tile, .is_float = kv_dtypes[product->output.dtype].is_float};
    double *scratch =
        kv_reallocate(NULL, count_scratch(tile->size[0] * tile->size[1]), sizeof *scratch);
    lay_out(&self, kv_next_cache_line(scratch));
    int64_t length = product->lines[0].rows.length;
    for (int64_t first = 0; first < length && kv_output_flush(&product->output); first += DEPTH)
        add_terms(&self, first, (int)kv_min(length - first, DEPTH));
    for (int64_t i = 0; i < tile->size[0] && !product->output.stopped; i++)
        give_row(&self, i);
    free(scratch);
}
