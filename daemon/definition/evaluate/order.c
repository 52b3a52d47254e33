/* The functions of a row that compare. */
#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/line.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double value;
    int64_t position;
} ranked;

static double radius_at(const kv_line *line, int64_t i) {
    return line->r ? line->r[i] : 0;
}

KV_HOT void kv_line_maximum(const kv_line *line) {
    double top = -INFINITY, reach = -INFINITY;
    int64_t undefined = 0;
    const double *x = line->x, *r = line->r;
#pragma omp simd reduction(max : top) reduction(+ : undefined)
    for (int64_t i = 0; i < line->length; i++) {
        top = kv_larger(x[i], top);
        undefined += x[i] != x[i];
    }
    for (int64_t i = 0; r && i < line->length; i++)
        reach = kv_larger(x[i] - top + r[i], reach);
    line->y[0] = undefined ? NAN : top;
    if (line->radii)
        line->radii[0] = kv_larger(reach, 0);
}

static int compare_ranked(const void *first, const void *second) {
    const ranked *a = first, *b = second;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* The row's results, falling, and the one after them if there is one. NULL if any is undefined. */
static ranked *rank_row(const kv_line *line) {
    enum { FEW = 16 };
    int64_t wanted = kv_min(line->result_count + 1, line->length), held = 0;
    ranked *order = kv_reallocate(NULL, (size_t)line->length + 1, sizeof *order);
    for (int64_t i = 0; i < line->length; i++) {
        int64_t slot = held;
        if (isnan(line->x[i])) {
            free(order);
            return NULL;
        }
        for (; wanted <= FEW && slot > 0 && order[slot - 1].value < line->x[i]; slot--)
            order[slot] = order[slot - 1];
        order[slot] = (ranked){line->x[i], i};
        held += wanted > FEW || held < wanted;
    }
    if (wanted > FEW)
        qsort(order, (size_t)line->length, sizeof *order, compare_ranked);
    return order;
}

/* The largest radius among the elements that could be a result. */
static double widest_radius(const kv_line *line, const ranked *order) {
    const ranked *last = &order[line->result_count - 1];
    double widest = 0, least = last->value - radius_at(line, last->position);
    for (int64_t i = 0; line->r && i < line->length; i++)
        widest = line->x[i] + line->r[i] >= least ? kv_larger(line->r[i], widest) : widest;
    return widest;
}

void kv_line_greatest(const kv_line *line) {
    ranked *order = rank_row(line);
    double radius = order ? widest_radius(line, order) : 0;
    for (int64_t i = 0; i < line->result_count; i++) {
        line->y[i] = order ? order[i].value : NAN;
        if (line->radii)
            line->radii[i] = radius;
    }
    free(order);
}

static bool is_near(double a, double b, double reach) {
    return a == b || fabs(a - b) <= reach;
}

/* Each result starts as the position that the kernel gave, or as NaN if it isn't an output. A claim
 * stands if rounding could have led to it, and no earlier result made it. */
static void accept_claims(const kv_line *line, const ranked *order, double radius) {
    bool *taken = kv_allocate((size_t)line->length, sizeof *taken);
    for (int64_t i = 0; i < line->result_count; i++) {
        int64_t claim =
            line->y[i] >= 0 && line->y[i] < (double)line->length ? (int64_t)line->y[i] : -1;
        bool stands = claim >= 0 && !taken[claim] &&
                      is_near(line->x[claim], order[i].value, radius + radius_at(line, claim));
        int64_t right = i; /* a repeated claim gives way to a position that was passed over */
        while (!stands && right > 0 && taken[order[right].position])
            right--;
        line->y[i] = (double)(stands ? claim : order[right].position);
        if (stands)
            taken[claim] = true;
    }
    free(taken);
}

void kv_line_greatest_at(const kv_line *line) {
    ranked *order = rank_row(line);
    double radius = order ? widest_radius(line, order) : 0;
    bool has_claims = order != NULL;
    for (int64_t i = 0; i < line->result_count; i++)
        has_claims &= !isnan(line->y[i]);
    if (has_claims)
        accept_claims(line, order, radius);
    for (int64_t i = 0; !has_claims && i < line->result_count; i++) {
        bool is_close =
            order &&
            ((i > 0 && is_near(order[i - 1].value, order[i].value, 2 * radius)) ||
             (i + 1 < line->length && is_near(order[i].value, order[i + 1].value, 2 * radius)));
        line->y[i] =
            !order || (is_close && line->work->pass->has_limits) ? NAN : (double)order[i].position;
    }
    free(order);
}
