/* The probes that vary extents and ranks. */
#include "daemon/judge/plan/pairwise.h"
#include "daemon/judge/plan/sections.h"
#include "kernels/tensor/bits.h"

#include <math.h>

enum {
    PAST_16_BITS = 65539,
    PAIR_BUDGET = 1 << 16,
    EDGE_BUDGET = 1 << 13,
    MOST_STANDARD_COST = 1 << 24 /* for an edge that the job's bounds name */
};

/* What an extent is to a tile. Each kind's extents take turns. */
enum { MANY, SHORT, WHOLE, ONE, BELOW, ABOVE, SIZE_KINDS, EXTENTS_OF_A_KIND = 5 };
static const int64_t sizes[SIZE_KINDS][EXTENTS_OF_A_KIND] = {
    [ONE] = {1, 1, 1, 1, 1},        [SHORT] = {2, 3, 4, 5, 7},
    [WHOLE] = {8, 16, 32, 64, 128}, [BELOW] = {15, 31, 63, 127, 7},
    [ABOVE] = {9, 17, 33, 65, 129}, [MANY] = {259, 300, 384, 515, 272}};

/* Around each power of two and the 255 repeats of a 32-wide unit; and the sizes of real models. */
static const int64_t edges[] = {1,   2,   3,   4,   5,    7,    8,    9,    15,   16,   17,
                                31,  32,  33,  63,  64,   65,   80,   127,  128,  129,  255,
                                256, 257, 513, 768, 1024, 1025, 3072, 4096, 4097, 11008};
enum { EDGES = sizeof edges / sizeof *edges };

/* An op with one named axis can afford more. An element of a row costs more than one of a line. */
static const int64_t line_edges[] = {511,   512,   1023,  2048,  2049,  5120,  8159,  8160,
                                     8161,  8191,  8192,  8193,  14336, 16384, 16385, 32000,
                                     32767, 32768, 32769, 65535, 65536, 0};
static const int64_t row_edges[] = {511,  512,  1000, 1023, 1280,  1536,  2047,  2048, 2049,
                                    2560, 5120, 8192, 8193, 14336, 16384, 32000, 0};

static int named_axes(const kv_planner *planner) {
    int count = 0;
    for (int axis = 1; axis < planner->axes.count; axis++)
        count += planner->axes.params[axis] < 0;
    return (int)kv_max(count, 1);
}

/* The batch counts among the axes where the usual rank has one, or there is no other pair. */
static int first_axis(const kv_planner *planner) {
    return planner->axes.has_batch && named_axes(planner) < 2 ? KV_BATCH : 1;
}

static int optional_inputs(const kv_planner *planner) {
    const kv_spec *job = planner->job;
    return job->input_count ? 0 : planner->inputs - job->op->signature->inputs.required;
}

/* Where no axis is special, kernels count elements and not rows, so the batch has fewer kinds. */
static void add_pairs(kv_planner *planner) {
    kv_pairwise pairs = {0};
    int first = first_axis(planner), chosen[KV_MAX_FACTORS];
    int turns[KV_MAX_AXES][SIZE_KINDS] = {0};
    for (int axis = first; axis < planner->axes.count; axis++)
        kv_pairwise_add(&pairs, axis == KV_BATCH && planner->axes.along < 0 ? ONE : SIZE_KINDS);
    int setting = kv_pairwise_add(&pairs, (int)kv_min(planner->settings, SIZE_KINDS));
    int omitted = kv_pairwise_add(&pairs, 1 + optional_inputs(planner));
    int typical = kv_pairwise_add(&pairs, 2);
    while (kv_pairwise_next(&pairs, chosen)) {
        kv_sketch sketch = kv_sketch_new(planner, "a pair of sizes");
        kv_sketch least = sketch;
        for (int axis = first; axis < planner->axes.count; axis++) {
            int kind = chosen[axis - first], turn = axis + turns[axis][kind]++;
            kv_sketch_set(planner, &sketch, axis, sizes[kind][turn % EXTENTS_OF_A_KIND]);
            kv_sketch_set(planner, &least, axis, sizes[kind][0]);
        }
        if (kv_sketch_cost(planner, &sketch) > PAIR_BUDGET)
            sketch = least;
        sketch.setting = chosen[setting];
        sketch.omitted_inputs = chosen[omitted];
        sketch.input_class = chosen[typical] ? KV_CLASS_TYPICAL : KV_CLASS_MIXED;
        kv_plan_add(planner, sketch);
    }
}

/* Nothing hides a wrong element among typical ones, but rows need their hard patterns. */
static kv_sketch sketch_edge(const kv_planner *planner, const char *purpose, int axis,
                             int64_t extent) {
    kv_sketch sketch = kv_sketch_new(planner, purpose);
    kv_sketch_set(planner, &sketch, axis, extent);
    sketch.budget = EDGE_BUDGET / named_axes(planner);
    /* One row can't show where the next begins. */
    if (axis != KV_BATCH && sketch.extents.batch.rank > 0 && 3 * extent > sketch.budget)
        kv_sketch_set(planner, &sketch, KV_BATCH, 2);
    if (planner->axes.along < 0 && extent % 8 == 1)
        sketch.input_class = KV_CLASS_TYPICAL;
    return sketch;
}

/* The short edges of all axes are walked together, each a few steps ahead of the one before. */
static void add_edges(kv_planner *planner) {
    enum { SHORT_EDGES = 24, LEAD = 9 };
    for (int i = 0; i < SHORT_EDGES; i++) {
        kv_sketch sketch = sketch_edge(planner, "an axis at an edge", 1, edges[i]);
        for (int axis = 2; axis < planner->axes.count; axis++)
            kv_sketch_set(planner, &sketch, axis, edges[(i + LEAD * (axis - 1)) % SHORT_EDGES]);
        kv_plan_add(planner, sketch);
    }
    for (int axis = 1; axis < planner->axes.count; axis++)
        for (int i = SHORT_EDGES; i < (planner->depths[axis] < 2 ? EDGES : SHORT_EDGES + 3); i++)
            kv_plan_add(planner, sketch_edge(planner, "a long axis", axis, edges[i]));
    const int64_t *more = planner->axes.along < 0 ? line_edges : row_edges;
    for (; named_axes(planner) == 1 && *more; more++)
        kv_plan_add(planner, sketch_edge(planner, "a long axis", planner->main_axis, *more));
    if (planner->axes.has_batch)
        kv_plan_add(planner, sketch_edge(planner, "a long axis", KV_BATCH, 4096));
}

static void add_at_bound(kv_planner *planner, int axis, int64_t extent) {
    kv_sketch sketch = sketch_edge(planner, "an axis at its bound", axis, extent);
    sketch.is_essential = true;
    if (extent >= 0 && (planner->is_deep || extent <= MOST_STANDARD_COST))
        kv_plan_add(planner, sketch);
}

static void add_bounds(kv_planner *planner) {
    for (int axis = 0; axis < planner->axes.count; axis++) {
        const kv_bound *bound = planner->bounds[axis];
        if (!bound)
            continue;
        int64_t least = kv_bound_up(bound, 0), most = kv_bound_down(bound, KV_MAX_ELEMENTS);
        for (int i = 0; i < bound->choice_count; i++)
            add_at_bound(planner, axis, bound->one_of[i]);
        add_at_bound(planner, axis, least);
        add_at_bound(planner, axis, kv_bound_up(bound, least + 1));
        if (bound->max < KV_MAX_ELEMENTS) {
            add_at_bound(planner, axis, kv_bound_down(bound, most - 1));
            add_at_bound(planner, axis, most);
        }
    }
}

/* A kernel that takes only whole tiles needs them on all axes at once, and more than one of each.
 */
static void add_whole_tiles(kv_planner *planner) {
    for (int turn = 0; turn < 3 + planner->axes.count - first_axis(planner); turn++) {
        kv_sketch sketch = kv_sketch_new(planner, "whole tiles");
        for (int axis = first_axis(planner); axis < planner->axes.count; axis++)
            kv_sketch_set(planner, &sketch, axis,
                          turn < 3 ? 16 << turn : 128 << (axis == first_axis(planner) + turn - 3));
        sketch.setting = planner->job->op->usual_setting;
        kv_plan_add(planner, sketch);
    }
}

/* The last tile of each axis is ragged, and has tiles before it on all the others. */
static void add_many_tiles(kv_planner *planner) {
    for (int turn = 0; turn < 3; turn++) {
        kv_sketch sketch = kv_sketch_new(planner, "several tiles in every direction");
        int64_t side = turn == 0 ? 67 : turn == 1 ? 259 : 515;
        if (turn == 0)
            kv_sketch_set_rank(planner, &sketch, planner->axes.patterns[0].count + 2);
        for (int axis = first_axis(planner); axis < planner->axes.count; axis++)
            kv_sketch_set(planner, &sketch, axis, side + 2 * axis);
        /* The wider a product, the less depth it can afford. */
        if (turn > 0 && named_axes(planner) > 2)
            kv_sketch_set(planner, &sketch, planner->main_axis, turn == 1 ? 131 : 2);
        sketch.kept = 0;
        sketch.budget = 1 << 19;
        sketch.setting = planner->job->op->usual_setting;
        sketch.input_class = KV_CLASS_TYPICAL;
        if (turn == 0 || named_axes(planner) > 1)
            kv_plan_add(planner, sketch);
    }
}

/* A defined op may have too many axes for them all to be long at once. */
static void add_tiles_in_pairs(kv_planner *planner) {
    for (int a = 1; planner->job->op->steps && a < planner->axes.count; a++)
        for (int b = a + 1; b < planner->axes.count; b++) {
            kv_sketch sketch = kv_sketch_new(planner, "several tiles along two axes");
            bool are_inner = planner->depths[a] < 2 && planner->depths[b] < 2;
            kv_sketch_set(planner, &sketch, a, are_inner ? 259 : 35);
            kv_sketch_set(planner, &sketch, b, are_inner ? 261 : 67);
            sketch.is_essential = true;
            kv_plan_add(planner, sketch);
        }
}

static bool reduces(const kv_planner *planner) {
    return planner->axes.patterns[planner->job->op->signature->inputs.count].count == 0;
}

/* Each axis in turn is empty, and then longer than a grid's 16 bits while the others are tiny. */
static void add_extremes(kv_planner *planner) {
    for (int axis = !planner->axes.has_batch; axis < planner->axes.count; axis++) {
        if (!planner->job->op->steps) /* its bounds say whether it takes them */
            kv_plan_add(planner, sketch_edge(planner, "no elements", axis, 0));
        kv_sketch sketch = kv_sketch_new(planner, "an axis past 16 bits");
        kv_sketch_set_all(planner, &sketch, 1 + (named_axes(planner) == 1));
        kv_sketch_set(planner, &sketch, axis, PAST_16_BITS);
        sketch.budget = INT64_MAX;
        sketch.input_class = KV_CLASS_TYPICAL;
        if (axis != planner->axes.along) /* add_large has that */
            kv_plan_add(planner, sketch);
        sketch.position = 0;
        if (axis == KV_BATCH && planner->moves_axis && (reduces(planner) || planner->is_deep))
            kv_plan_add(planner, sketch);
    }
    if (planner->job->op->steps)
        return;
    kv_sketch sketch = kv_sketch_new(planner, "no elements");
    kv_sketch_set_rank(planner, &sketch, planner->axes.patterns[0].count + 2);
    sketch.extents.batch.extents[1] = 0;
    kv_plan_add(planner, sketch);
}

static void set_unit_axes(kv_shape *batch, int pattern) {
    for (int i = 0; i < batch->rank; i++)
        if (pattern == 1 ? i % 2 == 1 || batch->rank == 1 : pattern == 2 && i != 1)
            batch->extents[i] = 1;
}

/* Ranks, with and without axes of length 1, and `along` at each end and in the middle. */
static void add_ranks(kv_planner *planner) {
    static const int ranks[] = {2, 3, 4, 5, 8};
    static const int64_t lengths[] = {7, 1, 33, 1025}, widths[] = {3, 33, 16};
    kv_pairwise pairs = {0};
    int chosen[KV_MAX_FACTORS], rank = kv_pairwise_add(&pairs, 5);
    int length = kv_pairwise_add(&pairs, planner->moves_axis ? 4 : 2);
    int units = kv_pairwise_add(&pairs, 3);
    int place = kv_pairwise_add(&pairs, planner->moves_axis ? 4 : 1);
    int width = kv_pairwise_add(&pairs, planner->moves_axis ? 3 : 1);
    while (planner->axes.has_batch && kv_pairwise_next(&pairs, chosen)) {
        kv_sketch sketch = kv_sketch_new(planner, "another rank or axis");
        int axes = ranks[chosen[rank]], positions[] = {axes - 1, 0, axes / 2, axes - 2};
        kv_shape *batch = &sketch.extents.batch;
        batch->rank = 0;
        kv_sketch_set_all(planner, &sketch, 5);
        kv_sketch_set_rank(planner, &sketch, axes);
        batch->extents[kv_max(batch->rank - 1, 0)] = widths[chosen[width]];
        set_unit_axes(batch, chosen[units]);
        kv_sketch_set(planner, &sketch, planner->main_axis, lengths[chosen[length]]);
        if (chosen[place])
            sketch.position = positions[chosen[place]] - (pairs.turn % 2 ? axes : 0);
        else if (planner->moves_axis && pairs.turn % 2)
            sketch.position = positions[0];
        kv_plan_add(planner, sketch);
    }
    for (int low = 0; planner->axes.has_batch && low < 2; low++) {
        kv_sketch sketch = kv_sketch_new(planner, low ? "vectors" : "0-d");
        kv_sketch_set_rank(planner, &sketch, low);
        sketch.input_class = KV_CLASS_TYPICAL;
        kv_plan_add(planner, sketch);
    }
}

/* Kernels squeeze and merge the axes of a high rank, and must then find `along` again. */
static void add_lone_axes(kv_planner *planner) {
    enum { RANK = 5 };
    int places = planner->moves_axis ? RANK : 1;
    for (int turn = 0; planner->axes.has_batch && turn < 2 * places; turn++) {
        kv_sketch sketch = kv_sketch_new(planner, "a high rank, mostly of length 1");
        kv_shape *batch = &sketch.extents.batch;
        int before = planner->moves_axis ? turn / 2 : RANK - 1;
        kv_sketch_set_rank(planner, &sketch, RANK + (places == 1 && turn));
        kv_sketch_set_all(planner, &sketch, 1);
        batch->extents[kv_max(kv_min(before, batch->rank) - 1, 0)] = 2;
        kv_sketch_set(planner, &sketch, planner->main_axis, turn % 2 ? 3 : 1);
        sketch.position = before - RANK;
        sketch.input_class = KV_CLASS_TYPICAL;
        kv_plan_add(planner, sketch);
    }
}

static void add_long(kv_planner *planner, const char *purpose, int axis, int64_t extent,
                     int64_t budget) {
    kv_sketch sketch = kv_sketch_new(planner, purpose);
    /* Rows cost most where each element has a result. Among five, one still ends in a spike. */
    if (extent >= PAST_16_BITS && planner->inputs > 0 && kv_op_can_alias(planner->job->op, 0))
        sketch.extents.batch.extents[0] = 5;
    kv_sketch_set(planner, &sketch, axis, extent);
    sketch.budget = budget / named_axes(planner);
    sketch.input_class = planner->axes.along < 0 ? KV_CLASS_TYPICAL : KV_CLASS_MIXED;
    kv_plan_add(planner, sketch);
}

static void add_large(kv_planner *planner) {
    if (planner->axes.along < 0) {
        add_long(planner, "more than a grid or a tile buffer holds", planner->main_axis,
                 (1 << 20) + 3, 1 << 20);
        return;
    }
    add_long(planner, "long rows of every pattern", planner->main_axis, 4099, 1 << 17);
    add_long(planner, "long rows of every pattern", planner->main_axis, PAST_16_BITS, 1 << 19);
}

/* A tensor has just over 2^31 contiguous elements, and every other axis is 1. */
static void add_past_31_bits(kv_planner *planner, const kv_pattern *pattern) {
    const int64_t elements = (INT64_C(1) << 31) + 67;
    kv_sketch sketch = kv_sketch_new(planner, "more than 2^31 elements");
    int last = pattern->count ? pattern->items[pattern->count - 1].axis : KV_FIXED;
    int outer = pattern->count > 1 ? pattern->items[0].axis : KV_BATCH;
    if (last == KV_FIXED || outer == KV_FIXED)
        return;
    const kv_bound *bound = planner->bounds[last];
    bool is_line = outer == KV_BATCH && sketch.extents.batch.rank == 0 &&
                   kv_bound_up(bound, elements) > 0 && kv_offer_takes_rank(&planner->job->offer, 1);
    int64_t length = kv_bound_up(bound, is_line ? elements : 4099);
    length = length > 0 ? length : kv_bound_down(bound, 4099);
    kv_sketch_set_all(planner, &sketch, 1);
    kv_sketch_set(planner, &sketch, last, length);
    if (!is_line) /* the last row starts past 2^31 too */
        kv_sketch_set(planner, &sketch, outer, kv_divide_up(elements, length) + 1);
    sketch.input_class = KV_CLASS_TYPICAL;
    kv_plan_add(planner, sketch)->repeat = 1;
}

static void add_deep(kv_planner *planner) {
    const kv_signature *signature = planner->job->op->signature;
    for (int axis = first_axis(planner); axis < planner->axes.count; axis++)
        add_long(planner, "a very long axis", axis, (1 << 22) + 3, 1 << 24);
    for (int ragged = 0; ragged < 2; ragged++) {
        kv_sketch sketch = kv_sketch_new(planner, "every axis long");
        for (int axis = first_axis(planner); axis < planner->axes.count; axis++)
            kv_sketch_set(planner, &sketch, axis,
                          (named_axes(planner) > 1 ? 1024 : 4096) + ragged * (3 - 2 * axis));
        kv_plan_add(planner, sketch);
    }
    if (planner->job->op->steps) /* its reference would need several doubles for each element */
        return;
    add_past_31_bits(planner, &planner->axes.patterns[0]);
    const kv_pattern *output = &planner->axes.patterns[signature->inputs.count];
    if (output->count > 1)
        add_past_31_bits(planner, output);
}

void kv_plan_sizes(kv_planner *planner) {
    add_edges(planner);
    add_bounds(planner);
    add_pairs(planner);
    add_whole_tiles(planner);
    add_many_tiles(planner);
    add_tiles_in_pairs(planner);
    add_extremes(planner);
    add_ranks(planner);
    add_lone_axes(planner);
    add_large(planner);
    if (planner->is_deep)
        add_deep(planner);
}
