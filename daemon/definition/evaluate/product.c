/* Matrix products, convolutions and einsum: tiles of the factors are packed, and go to BLAS. */
#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/nodes.h"
#include "daemon/ops/blas.h"

#include <math.h>
#include <stdlib.h>

enum { TILE = 384, DEPTH = 256, CHUNK_STEPS = 1 << 24, SAMPLED_PAIRS = 128, FEW_STEPS = 128 };

typedef struct {
    kv_strided batch, lines, summed; /* each coalesced */
    int64_t count, tile, tiles;      /* of its lines */
    bool is_transposed;              /* its lines lie closer together than its terms */
    kv_rounding rounding;
} factor;

typedef struct {
    const kv_work *work;
    factor factors[2];
    int64_t terms, depth;
    double share, drift; /* of the terms' magnitudes, and of the sum */
} product;

typedef struct {
    const product *whole;
    int64_t batch, first[2], size[2], first_term, depth;
    int64_t lines[2][TILE], terms[DEPTH];
    double *values[2], *radii[2];
} tile;

static kv_strided axes_of(const kv_strided *view, int first, int count) {
    kv_strided part = kv_strided_axes(view, first, count);
    return kv_strided_coalesce(&part);
}

static factor factor_of(const kv_node *node, int k) {
    const kv_strided *view = &node->args[k].view;
    int own = view->rank - node->batch_rank - node->summed_rank;
    factor self = {axes_of(view, 0, node->batch_rank), axes_of(view, node->batch_rank, own),
                   .summed = axes_of(view, node->batch_rank + own, node->summed_rank)};
    self.batch.offset = view->offset;
    self.count = kv_strided_elements(&self.lines);
    self.tiles = kv_divide_up(self.count, TILE);
    self.tile = kv_divide_up(self.count, kv_max(self.tiles, 1));
    self.is_transposed = self.count > 1 && self.lines.strides[self.lines.rank - 1] == 1 &&
                         (self.summed.strides[self.summed.rank - 1] != 1 ||
                          self.summed.extents[self.summed.rank - 1] < 8);
    return self;
}

uint64_t kv_product_scratch_bytes(const kv_node *node) {
    factor a = factor_of(node, 0), b = factor_of(node, 1);
    int64_t depth = kv_min(kv_strided_elements(&a.summed), DEPTH);
    return (uint64_t)(3 * (a.tile + b.tile) * depth) * sizeof(double); /* BLAS packs them again */
}

KV_HOT static void pack(const double *base, const int64_t *outer, int64_t outer_count,
                        const int64_t *inner, int64_t inner_count, double *restrict packed) {
    int64_t gaps = 0;
    for (int64_t j = 0; j < inner_count; j++)
        gaps += inner[j] != inner[0] + j;
    for (int64_t i = 0; i < outer_count; i++, packed += inner_count)
        if (gaps == 0)
            memcpy(packed, base + outer[i] + inner[0], (size_t)inner_count * sizeof *packed);
        else
            for (int64_t j = 0; j < inner_count; j++)
                packed[j] = base[outer[i] + inner[j]];
}

static void pack_cells(const tile *self, int k, const double *cells, double *packed) {
    if (!cells)
        memset(packed, 0, (size_t)(self->size[k] * self->depth) * sizeof *packed);
    else if (self->whole->factors[k].is_transposed)
        pack(cells, self->terms, self->depth, self->lines[k], self->size[k], packed);
    else
        pack(cells, self->lines[k], self->size[k], self->terms, self->depth, packed);
}

static void pack_factor(tile *self, int k) {
    const kv_work *work = self->whole->work;
    const factor *side = &self->whole->factors[k];
    kv_strided_positions(&side->summed, self->first_term, self->depth, self->terms);
    pack_cells(self, k, work->args[k].values, self->values[k]);
    if (work->out.radii)
        pack_cells(self, k, work->args[k].radii, self->radii[k]);
    kv_round(work, &side->rounding, self->values[k], work->out.radii ? self->radii[k] : NULL,
             self->size[k] * self->depth);
}

static int64_t row_start(const tile *self, int64_t i) {
    const factor *factors = self->whole->factors;
    return (self->batch * factors[0].count + self->first[0] + i) * factors[1].count +
           self->first[1];
}

/* A call to BLAS takes a lock, which costs more than a few steps do. */
static void multiply_few(const tile *self, const double *a, const double *b, double *result) {
    const factor *factors = self->whole->factors;
    int64_t line[2], term[2];
    for (int k = 0; k < 2; k++) {
        line[k] = factors[k].is_transposed ? 1 : self->depth;
        term[k] = factors[k].is_transposed ? self->size[k] : 1;
    }
    for (int64_t i = 0; i < self->size[0]; i++)
        for (int64_t j = 0; j < self->size[1]; j++) {
            double sum = 0;
            for (int64_t t = 0; t < self->depth; t++)
                sum += a[i * line[0] + t * term[0]] * b[j * line[1] + t * term[1]];
            result[row_start(self, i) + j] += sum;
        }
}

/* BLAS counts in int, and a row of the result may be longer. */
static void multiply(const tile *self, const double *a, const double *b, double *result) {
    const factor *factors = self->whole->factors;
    bool across = factors[0].is_transposed, down = factors[1].is_transposed;
    int m = (int)self->size[0], n = (int)self->size[1], depth = (int)self->depth;
    if (m * n * depth <= FEW_STEPS) {
        multiply_few(self, a, b, result);
        return;
    }
    int rows_at_once = factors[1].count > INT32_MAX / TILE ? 1 : m;
    for (int i = 0; i < m; i += rows_at_once)
        cblas_dgemm(CblasRowMajor, across ? CblasTrans : CblasNoTrans,
                    down ? CblasNoTrans : CblasTrans, rows_at_once, n, depth, 1,
                    a + (int64_t)i * (across ? 1 : depth), across ? m : depth, b, down ? n : depth,
                    1, result + row_start(self, i), rows_at_once > 1 ? (int)factors[1].count : n);
}

/* Leaves magnitudes in `values`, and in `radii` those widened by that share of them. */
KV_HOT static void take_magnitudes(double *restrict values, double *restrict radii, int64_t count,
                                   double share, double widening) {
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]);
        values[i] = size + widening * radii[i];
        radii[i] += share * size;
    }
}

/* (ra + share |a|) |b| + (|a| + ra) rb. Where only the second has radii, the two swap roles. */
static void multiply_radii(tile *self) {
    const product *whole = self->whole;
    bool has_radii[2];
    for (int k = 0; k < 2; k++)
        has_radii[k] = whole->work->args[k].radii || whole->factors[k].rounding.applies;
    int lead = has_radii[1] && !has_radii[0];
    for (int k = 0; k < 2; k++)
        take_magnitudes(self->values[k], self->radii[k], self->size[k] * self->depth,
                        k == lead ? whole->share : 0, k == lead);
    for (int turn = 0; turn <= (has_radii[0] && has_radii[1]); turn++) {
        bool first_is_radii = (lead == 0) == (turn == 0);
        multiply(self, (first_is_radii ? self->radii : self->values)[0],
                 (first_is_radii ? self->values : self->radii)[1], whole->work->out.radii);
    }
}

/* Noise on each term of one factor gives a sum the spread that its roundings would. */
KV_HOT static void shake(double *values, int64_t count, double share, uint32_t salt) {
    for (int64_t i = 0; i < count; i++)
        values[i] *= 1 + share * kv_noise(salt, i);
}

static void add_terms(tile *self, uint32_t salt) {
    const kv_work *work = self->whole->work;
    int smaller = self->size[1] < self->size[0];
    pack_factor(self, 0);
    pack_factor(self, 1);
    if (work->is_draw && work->node->errs)
        shake(self->values[smaller], self->size[smaller] * self->depth, self->whole->share,
              salt + (uint32_t)self->first_term * 0x2545f491U);
    multiply(self, self->values[0], self->values[1], work->out.values);
    if (work->out.radii)
        multiply_radii(self);
}

/* Each term may underflow, or be flushed to zero. A sum of zeros alone stays exact. */
KV_HOT static void admit_underflow(const kv_work *work, int64_t first, int64_t count) {
    double *restrict values = work->out.values, *restrict radii = work->out.radii;
    double lost = work->node->terms * kv_dtypes[kv_accumulator_of(work->node->dtype)].min_normal;
    uint32_t salt = work->salt + 4;
    if (work->is_draw)
        for (int64_t i = first; i < first + count; i++)
            values[i] += values[i] != 0 ? lost * kv_noise(salt, i) : 0;
    else if (radii)
        for (int64_t i = first; i < first + count; i++)
            radii[i] += radii[i] > 0 ? lost : 0;
}

KV_HOT static void finish_row(const product *whole, int64_t first, int64_t count) {
    const kv_work *work = whole->work;
    double *values = work->out.values + first, drift = whole->drift;
    if (work->is_draw && work->node->errs)
        shake(values, count, whole->share + drift, work->salt + (uint32_t)first * 0x9e3779b1U);
    else if (work->out.radii)
        for (int64_t i = 0; i < count; i++)
            work->out.radii[first + i] += drift * fabs(values[i]);
    if (work->node->errs)
        admit_underflow(work, first, count);
    kv_settle(work, first, count);
}

static void start_tile(tile *self, int64_t number) {
    const product *whole = self->whole;
    const kv_cells *out = &whole->work->out;
    for (int k = 1; k >= 0; k--) {
        const factor *side = &whole->factors[k];
        self->first[k] = number % side->tiles * side->tile;
        self->size[k] = kv_min(side->tile, side->count - self->first[k]);
        number /= side->tiles;
    }
    self->batch = number;
    for (int k = 0; k < 2; k++) {
        kv_strided lines = whole->factors[k].lines;
        kv_strided_positions(&whole->factors[k].batch, self->batch, 1, &lines.offset);
        kv_strided_positions(&lines, self->first[k], self->size[k], self->lines[k]);
    }
    for (int64_t i = 0; i < self->size[0]; i++) {
        memset(out->values + row_start(self, i), 0, (size_t)self->size[1] * sizeof(double));
        if (out->radii)
            memset(out->radii + row_start(self, i), 0, (size_t)self->size[1] * sizeof(double));
    }
}

static void run_tiles(const void *context, int64_t first, int64_t end) {
    const product *whole = context;
    kv_executor *executor = whole->work->pass->executor;
    tile self = {.whole = whole};
    size_t sizes[] = {(size_t)(whole->factors[0].tile * whole->depth),
                      (size_t)(whole->factors[1].tile * whole->depth)};
    self.values[0] = kv_reallocate(NULL, 2 * (sizes[0] + sizes[1]) + 1, sizeof(double));
    self.values[1] = (self.radii[0] = self.values[0] + sizes[0]) + sizes[0];
    self.radii[1] = self.values[1] + sizes[1];
    for (int64_t number = first; number < end; number++) {
        start_tile(&self, number);
        for (self.first_term = 0;
             self.first_term < whole->terms && !executor->is_cancelled(executor);
             self.first_term += whole->depth) {
            self.depth = kv_min(whole->depth, whole->terms - self.first_term);
            add_terms(&self, whole->work->salt + 1 + (uint32_t)number * 0x632be5abU);
        }
        bool is_one_run = self.size[1] == whole->factors[1].count;
        for (int64_t i = 0; i < (is_one_run ? 1 : self.size[0]); i++)
            finish_row(whole, row_start(&self, i), self.size[1] * (is_one_run ? self.size[0] : 1));
    }
    free(self.values[0]);
}

/* The share of neighbouring terms that are so alike that a sum rounds them the same way. */
static double likeness(const product *whole, int k) {
    const kv_work *work = whole->work;
    int64_t lines = kv_strided_elements(&work->views[k]) / whole->terms, alike = 0, counted = 0;
    for (int64_t i = 0; i < SAMPLED_PAIRS; i++) {
        double scratch[2];
        int64_t first = i * 7919 % lines * whole->terms + i * 104729 % (whole->terms - 1);
        const double *pair =
            kv_strided_read(&work->views[k], work->args[k].values, first, 2, scratch);
        counted += pair[0] != 0;
        alike +=
            pair[0] != 0 && fabs(pair[1] / pair[0] - 1) <=
                                fmin(8 * work->node->terms * work->sum_unit, 0.1) + 2 * work->unit;
    }
    return (double)alike / (double)kv_max(counted, 1);
}

/* TF32 keeps 11 bits, and truncates. */
static kv_rounding factor_rounding(const kv_work *work, int k) {
    const kv_precision *precision = work->pass->precision;
    kv_dtype fits = work->pass->graph->nodes[work->node->args[k].node].fits;
    bool is_tf32 =
        precision->tolerance.compute >= KV_COMPUTE_TF32 && precision->factors == KV_FLOAT32;
    if (!work->node->errs || kv_dtype_holds(is_tf32 ? KV_FLOAT16 : precision->factors, fits))
        return (kv_rounding){0};
    kv_rounding rounding = kv_rounding_of(work, precision->factors, work->salt + 2 + (uint32_t)k);
    if (is_tf32) {
        rounding.unit = 0x1.03p-10;
        rounding.whole = 0x1p11;
        rounding.splitter = 0x1p43 + 1;
    }
    return rounding;
}

bool kv_run_product(const kv_work *work) {
    if (!kv_blas_is_sound())
        return false;
    const kv_node *node = work->node;
    product whole = {work, .factors = {factor_of(node, 0), factor_of(node, 1)}};
    factor *a = &whole.factors[0], *b = &whole.factors[1];
    if (kv_strided_elements(&node->shape) == 0)
        return true;
    a->rounding = factor_rounding(work, 0);
    b->rounding = factor_rounding(work, 1);
    whole.terms = kv_strided_elements(&a->summed);
    whole.depth = kv_min(whole.terms, DEPTH);
    whole.share = node->errs ? kv_sum_share(work, node->terms) : 0;
    whole.drift = node->errs ? node->terms * work->sum_unit / 2 : 0;
    if (work->is_draw)
        whole.drift *= whole.terms > 1 ? likeness(&whole, 0) * likeness(&whole, 1) : 0;
    if (work->is_draw && a->rounding.applies &&
        work->pass->precision->tolerance.compute >= KV_COMPUTE_TF32)
        whole.drift += 0x1p-10; /* truncation shrinks every term */
    int64_t steps = (a->tile + 16) * (b->tile + 16) * (whole.terms + 32);
    return kv_run_ranges(work->pass, kv_strided_elements(&a->batch) * a->tiles * b->tiles,
                         kv_divide_up(CHUNK_STEPS, steps), run_tiles, &whole);
}
