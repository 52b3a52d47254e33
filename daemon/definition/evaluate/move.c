/* Nodes that move elements: gathers, pads and scatters. */
#include "daemon/definition/evaluate/nodes.h"

#include <math.h>

/* Moves each position by its index, or makes it -1 where that is out of range or undefined. */
static void apply_indices(const kv_work *work, int k, int64_t first, int64_t count,
                          int64_t *positions) {
    const kv_node *node = work->node;
    double scratch[KV_BLOCK], limit = (double)node->index_count;
    const double *indices =
        kv_strided_read(&work->views[k], work->args[k].values, first, count, scratch);
    for (int64_t i = 0; i < count; i++) {
        double index = indices[i] < 0 ? indices[i] + limit : indices[i];
        positions[i] = index >= 0 && index < limit
                           ? positions[i] + (int64_t)index * node->index_stride
                           : -1 - positions[i];
    }
}

static const double *read_radii(const kv_work *work, int k, int64_t first, int64_t count,
                                double *scratch) {
    if (work->args[k].radii)
        return kv_strided_read(&work->views[k], work->args[k].radii, first, count, scratch);
    return memset(scratch, 0, (size_t)count * sizeof *scratch);
}

static void take_range(const void *context, int64_t start, int64_t end) {
    const kv_work *work = context;
    const kv_cells *from = &work->args[0];
    int64_t positions[KV_BLOCK];
    double scratch[KV_BLOCK];
    for (int64_t first = start; first < end; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, end - first);
        kv_strided_positions(&work->views[0], first, count, positions);
        apply_indices(work, 1, first, count, positions);
        for (int64_t i = 0; i < count; i++)
            work->out.values[first + i] = positions[i] < 0 ? NAN : from->values[positions[i]];
        const double *doubts = work->out.radii ? read_radii(work, 1, first, count, scratch) : NULL;
        for (int64_t i = 0; doubts && i < count; i++)
            work->out.radii[first + i] = doubts[i] > 0 ? INFINITY
                                         : from->radii && positions[i] >= 0
                                             ? from->radii[positions[i]]
                                             : 0;
        kv_settle(work, first, count);
    }
}

bool kv_run_take(const kv_work *work) {
    return kv_run_ranges(work->pass, kv_strided_elements(&work->node->shape), KV_PASS_CHUNK,
                         take_range, work);
}

typedef struct {
    const kv_work *work;
    kv_strided place;
    double share; /* of each term and of the sum, that adding up gets wrong */
    int64_t start;
} fold_work;

static void copy_base(const void *context, int64_t start, int64_t end) {
    const kv_work *work = ((const fold_work *)context)->work;
    double *values = work->out.values + start, *radii = work->out.radii;
    size_t bytes = (size_t)(end - start) * sizeof(double);
    memmove(values,
            kv_strided_read(&work->views[0], work->args[0].values, start, end - start, values),
            bytes);
    if (radii)
        memmove(radii + start, read_radii(work, 0, start, end - start, radii + start), bytes);
}

/* An element that may have gone anywhere along the axis spoils all of it. */
static void spoil_line(const kv_node *node, double *cells, int64_t position, double mark) {
    double *last = cells + position + (node->index_count - 1) * node->index_stride;
    if (node->index_count == 0 || (!isfinite(cells[position]) && !isfinite(*last)))
        return;
    for (int64_t i = 0; i < node->index_count; i++)
        cells[position + i * node->index_stride] = mark;
}

static void fold_radii(const fold_work *fold, int64_t first, int64_t count, const double *terms,
                       const int64_t *positions) {
    const kv_work *work = fold->work;
    double scratch[KV_BLOCK], *radii = work->out.radii;
    const double *own = read_radii(work, 1, first, count, scratch),
                 unit = work->node->errs ? work->sum_unit : 0;
    for (int64_t i = 0; i < count; i++)
        if (positions[i] >= 0)
            radii[positions[i]] = work->node->adds ? radii[positions[i]] + own[i] +
                                                         fold->share * fabs(terms[i]) +
                                                         unit * fabs(work->out.values[positions[i]])
                                                   : own[i];
    if (work->node->arg_count < 3 || !work->args[2].radii)
        return;
    int64_t lines[KV_BLOCK];
    const double *doubts = read_radii(work, 2, first, count, scratch);
    kv_strided_positions(&fold->place, first, count, lines);
    for (int64_t i = 0; i < count; i++)
        if (doubts[i] > 0)
            spoil_line(work->node, radii, lines[i], INFINITY);
}

/* A draw really rounds its running sum, on a grid of its own, since like terms all round one way.
 */
static double add_term(const fold_work *fold, double sum, double term, int64_t index) {
    const kv_work *work = fold->work;
    if (!work->is_draw || !work->node->errs)
        return sum + term;
    sum += term * (1 + fold->share * kv_noise(work->salt, index));
    double scale = 0.75 + kv_noise(work->salt + 2, -1) / 4, scaled = sum * scale,
           split = scaled * (0x1p53 * work->sum_unit + 1);
    return isfinite(split) ? sum + (split - (split - scaled) - scaled) / scale : sum;
}

static void fold_range(const void *context, int64_t start, int64_t end) {
    const fold_work *fold = context;
    const kv_work *work = fold->work;
    double scratch[KV_BLOCK], *values = work->out.values;
    int64_t positions[KV_BLOCK];
    for (int64_t first = fold->start + start; first < fold->start + end; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, fold->start + end - first);
        const double *terms =
            kv_strided_read(&work->views[1], work->args[1].values, first, count, scratch);
        kv_strided_positions(&fold->place, first, count, positions);
        if (work->node->arg_count > 2)
            apply_indices(work, 2, first, count, positions);
        for (int64_t i = 0; i < count; i++)
            if (positions[i] < 0)
                spoil_line(work->node, values, -1 - positions[i], NAN);
            else if (work->node->adds)
                values[positions[i]] = add_term(fold, values[positions[i]], terms[i], first + i);
            else
                values[positions[i]] = terms[i];
        if (work->out.radii)
            fold_radii(fold, first, count, terms, positions);
    }
}

static void finish_sums(const void *context, int64_t start, int64_t end) {
    const fold_work *fold = context;
    const kv_work *work = fold->work;
    double *values = work->out.values;
    for (int64_t i = start; work->node->errs && i < end; i++)
        if (work->is_draw)
            values[i] *= 1 + fold->share * kv_noise(work->salt + 1, i);
        else if (work->out.radii)
            work->out.radii[i] += fold->share * fabs(values[i]);
    kv_settle(work, start, end - start);
}

/* Terms that may meet are added in order, one chunk at a time. */
bool kv_run_fold(const kv_work *work) {
    const kv_node *node = work->node;
    int64_t elements = kv_strided_elements(&node->shape), terms = kv_strided_elements(&node->place);
    fold_work fold = {work, kv_strided_coalesce(&node->place),
                      .share = node->errs ? kv_sum_share(work, node->terms) : 0};
    bool may_meet = node->arg_count > 2 || kv_strided_may_overlap(&fold.place);
    bool going = kv_run_ranges(work->pass, elements, KV_PASS_CHUNK, copy_base, &fold);
    int64_t stretch = may_meet ? 4 * KV_PASS_CHUNK : terms;
    for (; going && fold.start < terms; fold.start += stretch)
        going = kv_run_ranges(work->pass, kv_min(stretch, terms - fold.start), 4 * KV_PASS_CHUNK,
                              fold_range, &fold);
    return going && kv_run_ranges(work->pass, elements, KV_PASS_CHUNK, finish_sums, &fold);
}
