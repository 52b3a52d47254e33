/* Sends the gradients of a row's greatest elements back to where those elements lay. Elements that
 * tie, or that rounding could make tie, may share the gradients of their ranks in any way. */
#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/nodes.h"

#include <math.h>
#include <stdlib.h>

/* In epsilons of the narrowest dtype: a share may be rounded, and so may its product. */
static const double share_error = 2;

/* An element that could be among the greatest. */
typedef struct {
    double value, reach;
    double ceiling; /* the most that it, or any that ranks after it, could be */
    int64_t position;
} contender;

typedef struct {
    const kv_work *work;
    int64_t length, picked;
    const double *x, *reaches, *claims; /* the last two may be NULL */
    const double *g, *g_radii;          /* and so may the last of these */
    double *y, *radii;
    contender *ranked;
} row;

/* The ranks [first, end) of elements that may come in any order, and their gradients. */
typedef struct {
    int64_t first, end;
    double low, high, doubt;
    long double total, size;
} tie;

static double reach_at(const row *self, int64_t i) {
    return self->reaches ? self->reaches[i] : 0;
}

/* Each of `picked` stretches has an element that is at least this. NaN if any is undefined. */
static double find_threshold(const row *self) {
    double threshold = INFINITY;
    for (int64_t part = 0, stretch = self->length / self->picked; part < self->picked; part++) {
        double best = -INFINITY;
        int64_t end = part + 1 < self->picked ? (part + 1) * stretch : self->length;
        for (int64_t i = part * stretch; i < end; i++) {
            if (isnan(self->x[i]))
                return NAN;
            best = kv_larger(self->x[i] - reach_at(self, i), best);
        }
        threshold = best < threshold ? best : threshold;
    }
    return threshold;
}

static int greatest_first(const void *first, const void *second) {
    const contender *a = first, *b = second;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* Gives how many there are. */
static int64_t rank_contenders(const row *self, double threshold) {
    contender *ranked = self->ranked;
    int64_t found = 0, count = 0;
    for (int64_t i = 0; i < self->length; i++)
        if (self->x[i] + reach_at(self, i) >= threshold)
            ranked[found++] = (contender){self->x[i], reach_at(self, i), .position = i};
    if (found > 1)
        qsort(ranked, (size_t)found, sizeof *ranked, greatest_first);
    double least_picked = INFINITY, ceiling = -INFINITY;
    for (int64_t j = 0; j < found; j++) {
        if (j < self->picked)
            least_picked = fmin(ranked[j].value - ranked[j].reach, least_picked);
        if (ranked[j].value + ranked[j].reach >= least_picked)
            ranked[count++] = ranked[j];
    }
    for (int64_t j = count - 1; j >= 0; j--)
        ranked[j].ceiling = ceiling = kv_larger(ranked[j].value + ranked[j].reach, ceiling);
    return count;
}

static double gradient_at(const row *self, int64_t rank) {
    return rank < self->picked ? self->g[rank] : 0;
}

static tie find_tie(const row *self, int64_t first, int64_t count) {
    tie found = {first, first, INFINITY, .high = -INFINITY};
    for (double least = INFINITY;
         found.end == first || (found.end < count && self->ranked[found.end].ceiling >= least);) {
        int64_t rank = found.end++;
        double g = gradient_at(self, rank);
        least = fmin(self->ranked[rank].value - self->ranked[rank].reach, least);
        found.low = fmin(g, found.low);
        found.high = fmax(g, found.high);
        found.doubt += self->g_radii && rank < self->picked ? self->g_radii[rank] : 0;
        found.total += g;
        found.size += fabs(g);
    }
    return found;
}

static void put(const row *self, int64_t rank, double value, double radius) {
    self->y[self->ranked[rank].position] = value;
    if (self->radii)
        self->radii[self->ranked[rank].position] = radius;
}

/* Each pair of draws gives an element all and then nothing. The pairs differ in which elements go
 * together, since a later step may cancel what they all share, as a softmax's gradient does. */
static double drawn_share(const row *self, const tie *tied, int64_t rank) {
    int draw = self->work->pass->draw;
    bool takes_all = draw % 2 != __builtin_parityll((rank - tied->first) & draw / 2);
    return takes_all == (fabs(tied->high) > fabs(tied->low)) ? tied->high : tied->low;
}

/* Equal elements get equal shares. */
static void share_evenly(const row *self, const tie *tied) {
    for (int64_t first = tied->first, end; first < tied->end; first = end) {
        long double total = gradient_at(self, first);
        for (end = first + 1;
             end < tied->end && self->ranked[end].value == self->ranked[first].value; end++)
            total += gradient_at(self, end);
        double share = (double)(total / (end - first));
        for (int64_t rank = first; rank < end; rank++)
            put(self, rank, self->work->is_draw ? drawn_share(self, tied, rank) : share,
                fmax(tied->high - share, share - tied->low) + tied->doubt);
    }
}

static bool is_claimed(const row *self, const tie *tied) {
    for (int64_t rank = tied->first; self->claims && rank < tied->end; rank++)
        if (!isfinite(self->claims[self->ranked[rank].position]))
            return false;
    return self->claims != NULL;
}

static double claim_within(const row *self, const tie *tied, int64_t rank) {
    return fmin(fmax(self->claims[self->ranked[rank].position], tied->low), tied->high);
}

/* The kernel's own shares, each brought within the tie's gradients, and then all moved in
 * proportion until they add up. A subgradient stays as it is. */
static void share_as_claimed(const row *self, const tie *tied) {
    const kv_pass *pass = self->work->pass;
    double error = share_error * kv_dtypes[pass->precision->factors].epsilon;
    long double lacking = tied->total, size = 0;
    for (int64_t rank = tied->first; rank < tied->end; rank++) {
        lacking -= claim_within(self, tied, rank);
        size += fabs(claim_within(self, tied, rank));
    }
    for (int64_t rank = tied->first; rank < tied->end; rank++) {
        double claim = claim_within(self, tied, rank);
        long double part = size > 0 ? fabs(claim) / size : 1.0L / (tied->end - tied->first);
        double slack = (double)(error * part * tied->size),
               drawn = self->work->is_draw ? (pass->draw % 2 - 0.5) * slack : 0;
        put(self, rank, (double)(claim + part * lacking) + drawn, slack + 4 * tied->doubt);
    }
}

/* A kernel may multiply by a mask, so a gradient that isn't finite spoils the whole row. */
static void route_row(const row *self) {
    double threshold = find_threshold(self), rest = isnan(threshold) ? NAN : 0, rest_radius = 0;
    for (int64_t j = 0; j < self->picked; j++) {
        rest = isfinite(self->g[j]) ? rest : NAN;
        rest_radius = self->g_radii && isinf(self->g_radii[j]) ? INFINITY : rest_radius;
    }
    for (int64_t i = 0; i < self->length; i++)
        self->y[i] = rest;
    for (int64_t i = 0; self->radii && i < self->length; i++)
        self->radii[i] = rest_radius;
    int64_t count = isnan(rest) ? 0 : rank_contenders(self, threshold);
    for (tie tied = {0}; tied.end < count;) {
        tied = find_tie(self, tied.end, count);
        if (tied.end - tied.first == 1)
            put(self, tied.first, tied.low, tied.doubt);
        else
            (is_claimed(self, &tied) ? share_as_claimed : share_evenly)(self, &tied);
    }
}

static row shape_of_rows(const kv_node *node) {
    kv_strided outer = kv_strided_axes(&node->shape, 0, node->shape.rank - node->summed_rank);
    int64_t count = kv_strided_elements(&outer);
    return (row){.length = kv_strided_elements(&node->shape) / count,
                 .picked = kv_strided_elements(&node->args[1].view) / count};
}

static int64_t rows_per_chunk(const row *shape) {
    return kv_divide_up(KV_PASS_CHUNK / 8, shape->length);
}

enum { VALUES, REACHES, DRAWN, CLAIMS, GRADIENTS, GRADIENT_RADII, ARRAY_COUNT };

uint64_t kv_route_scratch_bytes(const kv_node *node) {
    row shape = shape_of_rows(node);
    return (uint64_t)(rows_per_chunk(&shape) * shape.length) *
           (ARRAY_COUNT * sizeof(double) + 2 * sizeof(contender)); /* qsort copies them */
}

/* Of arg k, in rows [start, end). NULL where `cells` is. */
static const double *read_rows(const kv_work *work, int k, const double *cells, int64_t start,
                               int64_t end, double *scratch) {
    row shape = shape_of_rows(work->node);
    int64_t length = k == 1 ? shape.picked : shape.length;
    return cells ? kv_strided_read(&work->views[k], cells, start * length, (end - start) * length,
                                   scratch)
                 : NULL;
}

static const double *row_at(const double *rows, int64_t i, int64_t length) {
    return rows ? rows + i * length : NULL;
}

static void route_range(const void *context, int64_t start, int64_t end) {
    const kv_work *work = context;
    row self = shape_of_rows(work->node);
    int64_t count = (end - start) * self.length;
    double *scratch = kv_reallocate(NULL, (size_t)count, ARRAY_COUNT * sizeof *scratch);
    kv_cells exact = work->pass->exact[work->node->args[0].node];
    const double *cells[ARRAY_COUNT] = {
        exact.values,         exact.radii,          work->is_draw ? work->args[0].values : NULL,
        work->args[2].values, work->args[1].values, work->args[1].radii};
    static const int args[ARRAY_COUNT] = {0, 0, 0, 2, 1, 1};
    for (int array = 0; array < ARRAY_COUNT; array++)
        cells[array] =
            read_rows(work, args[array], cells[array], start, end, scratch + array * count);
    if (cells[DRAWN] && cells[REACHES]) {
        double *reaches = scratch + REACHES * count;
        for (int64_t i = 0; i < count; i++)
            reaches[i] =
                fmin(KV_JUMP_REACH * fabs(cells[DRAWN][i] - cells[VALUES][i]), cells[REACHES][i]);
        cells[REACHES] = reaches;
    }
    self.work = work;
    self.ranked = kv_reallocate(NULL, (size_t)self.length, sizeof *self.ranked);
    for (int64_t i = 0; i < end - start; i++) {
        self.x = cells[VALUES] + i * self.length;
        self.reaches = row_at(cells[REACHES], i, self.length);
        self.claims = row_at(cells[CLAIMS], i, self.length);
        self.g = cells[GRADIENTS] + i * self.picked;
        self.g_radii = row_at(cells[GRADIENT_RADII], i, self.picked);
        self.y = work->out.values + (start + i) * self.length;
        self.radii = work->out.radii ? work->out.radii + (start + i) * self.length : NULL;
        route_row(&self);
    }
    free(self.ranked);
    free(scratch);
    kv_settle(work, start * self.length, count);
}

bool kv_run_route(const kv_work *work) {
    row shape = shape_of_rows(work->node);
    return kv_run_ranges(work->pass, kv_strided_elements(&work->node->shape) / shape.length,
                         rows_per_chunk(&shape), route_range, work);
}
