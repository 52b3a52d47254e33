/* The probes that vary how tensors lie in memory, and how they broadcast. */
#include "daemon/judge/plan/pairwise.h"
#include "daemon/judge/plan/sections.h"
#include "kernels/tensor/bits.h"

static bool is_scalar(const kv_planner *planner, int t) {
    return t >= planner->operands && t < planner->inputs;
}

/* Typical values, since no NaN should hide an element that was taken from the wrong place. */
static kv_sketch sketch_of_rank(const kv_planner *planner, const char *purpose, int rank) {
    kv_sketch sketch = kv_sketch_new(planner, purpose);
    sketch.extents.batch.extents[0] = 5;
    kv_sketch_set_rank(planner, &sketch, rank);
    sketch.input_class = KV_CLASS_TYPICAL;
    return sketch;
}

/* The arrangements that tensor t may have under the job's offer, KV_PACKED first. */
static int list_arrangements(const kv_planner *planner, int t, kv_arrangement *list) {
    kv_layouts layouts = planner->job->offer.layouts;
    int count = 0;
    for (kv_arrangement each = KV_PACKED; each <= KV_EXPANDED; each++) {
        bool keeps_rows = each == KV_PADDED || each == KV_MISALIGNED;
        if (each == KV_PACKED ||
            (!is_scalar(planner, t) && (each != KV_EXPANDED || t < planner->inputs) &&
             (layouts == KV_ANY_LAYOUT || (layouts == KV_DENSE_ROWS && keeps_rows))))
            list[count++] = each;
    }
    return count;
}

typedef struct {
    kv_pairwise pairs; /* each tensor's arrangement, then these */
    int high_rank, other_axis, several_tiles;
    kv_arrangement lists[KV_MAX_TENSORS][KV_MAX_LEVELS];
} arrangements;

static void add_arranged(kv_planner *planner, const arrangements *all, const char *purpose,
                         const int *chosen) {
    int rank = (int)kv_max(planner->job->op->signature->usual_rank, 2);
    kv_sketch sketch =
        sketch_of_rank(planner, purpose, rank + chosen[all->high_rank] * (1 + all->pairs.turn % 2));
    sketch.position = chosen[all->other_axis] ? all->pairs.turn % 2 * chosen[all->high_rank] : -1;
    sketch.budget = 1 << 12;
    if (chosen[all->several_tiles]) {
        kv_sketch_set_all(planner, &sketch, 67);
        kv_sketch_set(planner, &sketch, planner->main_axis, 70);
        sketch.budget = 1 << 13;
    }
    for (int t = 0; t < planner->tensors; t++)
        sketch.tensors[t].arrangement = all->lists[t][chosen[t]];
    kv_plan_add(planner, sketch);
}

/* A fast path asks about all the other tensors, so each arrangement also stands alone. */
static void add_arrangements(kv_planner *planner) {
    arrangements all = {0};
    for (int t = 0; t < planner->tensors; t++)
        kv_pairwise_add(&all.pairs, list_arrangements(planner, t, all.lists[t]));
    all.high_rank = kv_pairwise_add(&all.pairs, 1 + planner->axes.has_batch);
    all.other_axis = kv_pairwise_add(&all.pairs, 1 + planner->moves_axis);
    all.several_tiles = kv_pairwise_add(&all.pairs, 2);
    for (int level = 1; level < KV_MAX_LEVELS; level++) {
        int together[KV_MAX_FACTORS] = {0}, count = 0;
        for (int t = 0; t < planner->tensors; t++) {
            int alone[KV_MAX_FACTORS] = {0};
            if (level >= all.pairs.levels[t])
                continue;
            alone[t] = together[t] = level;
            count++;
            kv_pairwise_note(&all.pairs, alone);
            add_arranged(planner, &all, "one tensor in another layout", alone);
        }
        together[all.high_rank] = planner->axes.has_batch;
        kv_pairwise_note(&all.pairs, together);
        if (count > 1)
            add_arranged(planner, &all, "the same layout throughout", together);
    }
    for (int chosen[KV_MAX_FACTORS]; kv_pairwise_next(&all.pairs, chosen);)
        add_arranged(planner, &all, "a pair of layouts", chosen);
}

/* Libraries call these contiguous, so a kernel meets them on its fast path. */
static void add_degenerate_strides(kv_planner *planner) {
    int axes = planner->job->op->steps ? 0 : planner->axes.count;
    for (int t = 0; t < planner->tensors; t++)
        for (int longer = -1; longer < axes && !is_scalar(planner, t); longer++)
            for (int first = 0; first <= planner->moves_axis; first++) {
                if (longer == KV_BATCH && planner->axes.count > 2)
                    continue;
                kv_sketch sketch = sketch_of_rank(planner, "odd strides on axes of length 1", 2);
                kv_sketch_set_all(planner, &sketch, 1);
                if (longer >= 0)
                    kv_sketch_set(planner, &sketch, longer, 5);
                sketch.position = first - 1;
                sketch.tensors[t].arrangement = KV_DEGENERATE;
                kv_plan_add(planner, sketch);
            }
}

/* NumPy gives a new axis the stride 0, and slicing leaves a middle axis whatever it had. */
static void add_new_axes(kv_planner *planner) {
    for (int t = 0; planner->axes.has_batch && t < planner->tensors; t++) {
        kv_sketch sketch = sketch_of_rank(planner, "odd strides on axes of length 1",
                                          planner->axes.patterns[0].count + 2);
        sketch.extents.batch.extents[1] = 1;
        sketch.tensors[t].arrangement = KV_NEW_AXES;
        if (!is_scalar(planner, t))
            kv_plan_add(planner, sketch);
    }
}

/* A backward pass broadcasts its op's operands, and not the gradients that follow them. */
static int count_broadcasting(const kv_planner *planner) {
    const kv_op *op = planner->job->op;
    if (op->forward)
        return op->forward->steps ? 0 : op->forward->signature->inputs.required;
    return op->steps ? 0 : planner->operands;
}

static bool can_broadcast(const kv_planner *planner, int k) {
    return k < count_broadcasting(planner) && planner->axes.patterns[k].has_batch;
}

/* `ones` and `others` have a bit for each of the axes that broadcast, from the last. */
static void add_broadcast(kv_planner *planner, int k, int axes, unsigned ones, unsigned others,
                          int dropped) {
    static const int64_t distinct[] = {3, 4, 2, 3, 2};
    bool named = planner->axes.broadcasts;
    int fixed = named ? 0 : planner->axes.patterns[k].count;
    if (planner->job->offer.layouts == KV_DENSE_ROWS && named && (ones | others) & 1)
        return;
    kv_sketch sketch = sketch_of_rank(planner, "broadcast operands", axes + fixed);
    for (int i = 0; i < sketch.extents.batch.rank; i++)
        sketch.extents.batch.extents[i] = distinct[i];
    sketch.budget = named ? 1 << 12 : 1 << 9;
    for (int t = 0; t < planner->inputs; t++)
        if (can_broadcast(planner, t))
            sketch.tensors[t].ones = (t == k ? ones : others) << fixed;
    sketch.tensors[k].dropped = dropped;
    kv_plan_add(planner, sketch);
}

/* Every pattern on one operand, up to four axes, as kernels have a path for each. Then operands of
 * lower rank, and operands that each lack what the other has. Three axes are tried on the last
 * operand alone, which is where a bias usually is. */
static void add_broadcasts_of(kv_planner *planner, int k) {
    int most = planner->axes.broadcasts ? 4 : 2;
    for (int axes = 1; axes <= most; axes++) {
        unsigned all = (1U << axes) - 1;
        if (axes == 3 && k < count_broadcasting(planner) - 1)
            continue;
        for (unsigned ones = 1; ones <= all; ones++)
            if (axes % 3 == 1 || axes == most || ones < all)
                add_broadcast(planner, k, axes, ones, 0, 0);
        add_broadcast(planner, k, axes, axes > 2 ? (1U << (axes - 2)) - 1 : 0, 0, 1);
        if (axes % 2 == 0)
            add_broadcast(planner, k, axes, all & 0x5, all & 0xa, 0);
    }
    add_broadcast(planner, k, most + 1, 0x4, 0x2, most - 1);
}

/* An operand that lacks an optional axis is a vector beside a matrix. */
static void add_vectors(kv_planner *planner, int k) {
    const kv_pattern *pattern = &planner->axes.patterns[k];
    for (int i = 0; pattern->count > 1 && i < pattern->count; i++)
        for (int batched = 0; pattern->items[i].optional && batched < 2; batched++) {
            kv_sketch sketch =
                sketch_of_rank(planner, "a vector operand", pattern->count + batched);
            sketch.extents.extents[pattern->items[i].axis] = KV_LEFT_OUT;
            sketch.tensors[k].dropped = batched;
            kv_plan_add(planner, sketch);
        }
}

/* Grids put the batch on an axis of 16 bits, and a shared operand is often a path of its own. */
static void add_shared_operand(kv_planner *planner) {
    kv_sketch sketch = kv_sketch_new(planner, "an axis past 16 bits");
    kv_sketch_set_all(planner, &sketch, 1);
    kv_sketch_set(planner, &sketch, KV_BATCH, 65537);
    sketch.tensors[count_broadcasting(planner) - 1].dropped = 1;
    sketch.input_class = KV_CLASS_TYPICAL;
    kv_plan_add(planner, sketch);
}

static void add_in_place(kv_planner *planner, int k) {
    static const int64_t lengths[] = {1, 37, 256, 4099, 37, 37};
    for (int i = 0; i < 6; i++) {
        kv_sketch sketch = kv_sketch_new(planner, "in place");
        kv_sketch_set(planner, &sketch, planner->main_axis, lengths[i]);
        sketch.input_class = i % 2 ? KV_CLASS_TYPICAL : KV_CLASS_MIXED;
        if (i > 3) {
            kv_sketch_set(planner, &sketch, KV_BATCH, 5);
            sketch.tensors[k].arrangement = i == 4 ? KV_PADDED : KV_TRANSPOSED;
        }
        kv_tensor_spec *output = kv_plan_add(planner, sketch)->outputs;
        output->in_place = true;
        output->alias = k;
    }
}

static void add_far_offsets(kv_planner *planner, int t) {
    for (int first = 0; first <= planner->moves_axis; first++) {
        kv_sketch sketch = sketch_of_rank(planner, "offsets past 2^31", 2);
        sketch.position = first - 1;
        sketch.tensors[t].arrangement = KV_SPREAD;
        kv_plan_add(planner, sketch);
    }
}

void kv_plan_layouts(kv_planner *planner) {
    const kv_offer *offer = &planner->job->offer;
    for (int k = 0; offer->in_place && k < planner->operands; k++)
        if (kv_op_can_alias(planner->job->op, k))
            add_in_place(planner, k);
    if (offer->layouts == KV_CONTIGUOUS)
        return;
    add_arrangements(planner);
    add_degenerate_strides(planner);
    add_new_axes(planner);
    for (int k = 0; can_broadcast(planner, 1) && can_broadcast(planner, k); k++) {
        add_broadcasts_of(planner, k);
        add_vectors(planner, k);
    }
    if (can_broadcast(planner, 1))
        add_shared_operand(planner);
    for (int t = 0; planner->is_deep && t < planner->tensors; t++)
        if (!is_scalar(planner, t))
            add_far_offsets(planner, t);
}
