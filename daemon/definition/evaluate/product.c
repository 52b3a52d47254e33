/* Matrix products, convolutions and einsum: tiles of the factors are packed, and go to BLAS. */
#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/multiply.h"
#include "daemon/definition/evaluate/nodes.h"
#include "daemon/ops/blas.h"

#include <math.h>
#include <stdlib.h>

enum { TILE = 384, DEPTH = 256, CHUNK_STEPS = 1 << 24, SAMPLED_PAIRS = 128 };

/* Where the factors are exact, a draw of a large product is the exact result plus the noise of its
 * terms. If the outputs' own roundings are far coarser than that noise, the draws take turns at the
 * terms, in runs, so that four cost as much as one. */
enum { TURNS = 4, RUN = 16, LONG_SUM = 512, MANY_LINES = 256, LARGE_PRODUCT = 1 << 27 };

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
    const double *exact; /* the exact pass's values, if this draw starts from them */
    int64_t turns;       /* TURNS or 1 */
    kv_product_use use;  /* of the values */
} product;

typedef struct {
    const product *whole;
    int64_t batch, first[2], size[2], first_term, depth;
    int64_t turn;
    int64_t lines[2][TILE], terms[2][DEPTH];
    double *values[2], *radii[2];
    float *narrowed;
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

/* In doubles: the values and radii of two panels, and then the float32 copies and their product. */
static int64_t count_scratch(const factor *a, const factor *b, int64_t depth) {
    return 2 * (a->tile + b->tile) * depth + ((a->tile + b->tile) * depth + a->tile * b->tile) / 2 +
           1;
}

uint64_t kv_product_scratch_bytes(const kv_node *node) {
    factor a = factor_of(node, 0), b = factor_of(node, 1);
    int64_t depth = kv_min(kv_strided_elements(&a.summed), DEPTH);
    int64_t packed_by_blas = (a.tile + b.tile) * depth;
    return (uint64_t)(count_scratch(&a, &b, depth) + packed_by_blas) * sizeof(double);
}

bool kv_product_draws_on_values(const kv_graph *graph, const kv_node *node) {
    if (node->kind != KV_PRODUCT_NODE || !node->errs)
        return false;
    int64_t terms = kv_node_row_length(node);
    return !graph->nodes[node->args[0].node].is_noisy &&
           !graph->nodes[node->args[1].node].is_noisy && terms >= LONG_SUM &&
           (double)terms * (double)kv_strided_elements(&node->shape) >= LARGE_PRODUCT;
}

KV_HOT static void pack(const double *base, const int64_t *outer, int64_t outer_count,
                        const int64_t *inner, int64_t inner_count, double *restrict packed) {
    int64_t gaps = 0, gaps_within_runs = inner_count % RUN;
    for (int64_t j = 1; j < inner_count; j++) {
        gaps += inner[j] != inner[j - 1] + 1;
        gaps_within_runs += (inner[j] != inner[j - 1] + 1) & (j % RUN != 0);
    }
    for (int64_t i = 0; i < outer_count; i++, packed += inner_count)
        if (gaps == 0)
            memcpy(packed, base + outer[i] + inner[0], (size_t)inner_count * sizeof *packed);
        else if (gaps_within_runs == 0)
            for (int64_t j = 0; j < inner_count; j += RUN)
                memcpy(packed + j, base + outer[i] + inner[j], RUN * sizeof *packed);
        else
            for (int64_t j = 0; j < inner_count; j++)
                packed[j] = base[outer[i] + inner[j]];
}

static void pack_cells(const tile *self, int k, const double *cells, double *packed) {
    if (!cells)
        memset(packed, 0, (size_t)(self->size[k] * self->depth) * sizeof *packed);
    else if (self->whole->factors[k].is_transposed)
        pack(cells, self->terms[k], self->depth, self->lines[k], self->size[k], packed);
    else
        pack(cells, self->lines[k], self->size[k], self->terms[k], self->depth, packed);
}

/* Finds the next terms from `first_term`, and says how far they reach. */
static int64_t choose_terms(tile *self) {
    const product *whole = self->whole;
    int64_t turns = whole->turns, run = turns > 1 ? RUN : DEPTH;
    int64_t end = kv_min(self->first_term + turns * DEPTH, whole->terms);
    self->depth = 0;
    for (int64_t first = self->first_term + self->turn * run; first < end; first += turns * run) {
        int64_t count = kv_min(run, end - first);
        for (int k = 0; k < 2; k++)
            kv_strided_positions(&whole->factors[k].summed, first, count,
                                 self->terms[k] + self->depth);
        self->depth += count;
    }
    return end;
}

static void pack_factor(tile *self, int k) {
    const kv_work *work = self->whole->work;
    const factor *side = &self->whole->factors[k];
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

static void multiply(const tile *self, const double *a, const double *b, kv_product_use use,
                     bool adds, double *result) {
    const factor *factors = self->whole->factors;
    kv_panels panels = {{(int)self->size[0], (int)self->size[1]},
                        (int)self->depth,
                        {factors[0].is_transposed, factors[1].is_transposed},
                        factors[1].count,
                        self->narrowed};
    kv_multiply(&panels, a, b, use, adds || self->first_term > 0, result + row_start(self, 0));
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
                 (first_is_radii ? self->values : self->radii)[1],
                 whole->work->node->errs ? KV_AS_BOUND : KV_AS_VALUES, turn > 0,
                 whole->work->out.radii);
    }
}

/* Noise on each term of one factor gives a sum the spread that its roundings would. */
KV_HOT static void shake(double *values, int64_t count, double kept, double share, uint32_t salt) {
    for (int64_t i = 0; i < count; i++)
        values[i] *= kept + share * kv_noise(salt, i);
}

static void add_terms(tile *self, uint32_t salt) {
    const product *whole = self->whole;
    const kv_work *work = whole->work;
    int smaller = self->size[1] < self->size[0];
    pack_factor(self, 0);
    pack_factor(self, 1);
    if (work->is_draw && work->node->errs)
        shake(self->values[smaller], self->size[smaller] * self->depth, whole->exact ? 0 : 1,
              whole->exact ? 1 : whole->share, salt + (uint32_t)self->first_term * 0x2545f491U);
    multiply(self, self->values[0], self->values[1], whole->use, false, work->out.values);
    if (work->out.radii)
        multiply_radii(self);
}

/* A turn has a share of the terms, so its noise is scaled up to the variance of them all. */
KV_HOT static void add_exact_values(const product *whole, int64_t first, int64_t count) {
    const double *exact = whole->exact + first, scale = whole->share * sqrt((double)whole->turns);
    double *restrict values = whole->work->out.values + first;
    for (int64_t i = 0; i < count; i++)
        values[i] = exact[i] + (fabs(exact[i]) < INFINITY ? scale * values[i] : 0);
}

/* Each term may underflow, or be flushed to zero. A sum of zeros alone stays exact. */
KV_HOT static void admit_underflow(const kv_work *work, int64_t first, int64_t count) {
    double *restrict values = work->out.values, *restrict radii = work->out.radii;
    double lost = work->node->terms * kv_dtypes[kv_accumulator_of(work->node->dtype)].min_normal;
    uint32_t salt = work->salt + 4;
    int64_t affected = 0;
    for (int64_t i = first; work->is_draw && i < first + count; i++)
        affected += fabs(values[i]) < 0x1p55 * lost;
    if (affected)
        for (int64_t i = first; i < first + count; i++)
            values[i] += values[i] != 0 ? lost * kv_noise(salt, i) : 0;
    else if (radii)
        for (int64_t i = first; i < first + count; i++)
            radii[i] += radii[i] > 0 ? lost : 0;
}

KV_HOT static void finish_row(const product *whole, int64_t first, int64_t count) {
    const kv_work *work = whole->work;
    double *values = work->out.values + first, drift = whole->drift;
    if (whole->exact)
        add_exact_values(whole, first, count);
    if (work->is_draw && work->node->errs)
        shake(values, count, 1, whole->share + drift, work->salt + (uint32_t)first * 0x9e3779b1U);
    else if (work->out.radii)
        for (int64_t i = 0; i < count; i++)
            work->out.radii[first + i] += drift * fabs(values[i]);
    if (work->node->errs)
        admit_underflow(work, first, count);
    kv_settle(work, first, count);
}

static void start_tile(tile *self, int64_t number) {
    const product *whole = self->whole;
    self->turn = kv_max(whole->work->pass->draw, 0);
    for (int k = 1; k >= 0; k--) {
        const factor *side = &whole->factors[k];
        self->turn += number % side->tiles;
        self->first[k] = number % side->tiles * side->tile;
        self->size[k] = kv_min(side->tile, side->count - self->first[k]);
        number /= side->tiles;
    }
    self->batch = number;
    self->turn %= whole->turns;
    for (int k = 0; k < 2; k++) {
        kv_strided lines = whole->factors[k].lines;
        kv_strided_positions(&whole->factors[k].batch, self->batch, 1, &lines.offset);
        kv_strided_positions(&lines, self->first[k], self->size[k], self->lines[k]);
    }
}

static void run_tiles(const void *context, int64_t first, int64_t end) {
    const product *whole = context;
    kv_executor *executor = whole->work->pass->executor;
    tile self = {.whole = whole};
    size_t sizes[] = {(size_t)(whole->factors[0].tile * whole->depth),
                      (size_t)(whole->factors[1].tile * whole->depth)};
    int64_t cells = count_scratch(&whole->factors[0], &whole->factors[1], whole->depth);
    double *scratch = kv_reallocate(NULL, (size_t)cells + KV_LINE_DOUBLES, sizeof *scratch);
    self.values[0] = kv_next_cache_line(scratch);
    self.values[1] = (self.radii[0] = self.values[0] + sizes[0]) + sizes[0];
    self.radii[1] = self.values[1] + sizes[1];
    self.narrowed = (float *)(self.radii[1] + sizes[1]);
    for (int64_t number = first; number < end && !executor->is_cancelled(executor); number++) {
        start_tile(&self, number);
        self.first_term = 0;
        do { /* an empty sum too must be written */
            int64_t next = choose_terms(&self);
            add_terms(&self, whole->work->salt + 1 + (uint32_t)number * 0x632be5abU);
            self.first_term = next;
        } while (self.first_term < whole->terms && !executor->is_cancelled(executor));
        bool is_one_run = self.size[1] == whole->factors[1].count;
        for (int64_t i = 0; i < (is_one_run ? 1 : self.size[0]); i++)
            finish_row(whole, row_start(&self, i), self.size[1] * (is_one_run ? self.size[0] : 1));
    }
    free(scratch);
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

static bool has_coarse_outputs(const kv_graph *graph) {
    for (int j = 0; j < graph->output_count; j++)
        if (kv_dtypes[graph->outputs[j].dtype].size > 2)
            return false;
    return true;
}

/* Each tile starts at another turn, or a few large terms would make one draw unlike the others. So
 * few tiles are cut again, to give each turn as many. */
static void start_from_values(product *whole) {
    const kv_pass *pass = whole->work->pass;
    factor *longer = &whole->factors[whole->factors[1].count > whole->factors[0].count];
    whole->exact = pass->exact[whole->work->node - pass->graph->nodes].values;
    if (longer->count < MANY_LINES || !has_coarse_outputs(pass->graph))
        return;
    whole->turns = TURNS;
    if (longer->tiles < 16 * TURNS)
        longer->tiles = kv_divide_up(longer->tiles, TURNS) * TURNS;
    longer->tile = kv_divide_up(longer->count, longer->tiles);
}

bool kv_run_product(const kv_work *work) {
    if (!kv_blas_is_sound())
        return false;
    const kv_node *node = work->node;
    product whole = {work, .factors = {factor_of(node, 0), factor_of(node, 1)}, .turns = 1};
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
    if (work->is_draw && !a->rounding.applies && !b->rounding.applies &&
        kv_product_draws_on_values(work->pass->graph, node))
        start_from_values(&whole);
    /* A matrix unit's noise is ten times what float32 adds to it. */
    bool hides_float32 = whole.exact || (work->is_draw && node->errs && work->sum_unit >= 0x1p-22);
    whole.use = hides_float32 ? KV_AS_NOISE : KV_AS_VALUES;
    int64_t steps = (a->tile + 16) * (b->tile + 16) * (whole.terms + 32);
    return kv_run_ranges(work->pass, kv_strided_elements(&a->batch) * a->tiles * b->tiles,
                         kv_divide_up(CHUNK_STEPS, steps), run_tiles, &whole);
}
