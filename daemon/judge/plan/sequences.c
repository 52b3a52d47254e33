/* The probes for faults that need more than one call: stale caches, and races. */
#include "daemon/base/text.h"
#include "daemon/judge/plan/sections.h"

/* Each probe differs from the one before in one thing, which a cache's key may lack. */
static void add_near_misses(kv_planner *planner) {
    kv_sketch sketch = kv_sketch_new(planner, "nearly the call before");
    int first = !planner->axes.has_batch;
    sketch.setting = 0;
    sketch.input_class = KV_CLASS_TYPICAL;
    for (int axis = first; axis < planner->axes.count; axis++)
        kv_sketch_set(planner, &sketch, axis, axis == KV_BATCH ? 6 : 10);
    kv_plan_add(planner, sketch);
    kv_plan_add(planner, sketch);
    for (int axis = first; axis < planner->axes.count; axis++) {
        int64_t extent = axis == KV_BATCH ? 6 : 10;
        int64_t least = kv_bound_up(planner->bounds[axis], extent);
        kv_sketch_set(planner, &sketch, axis, least > extent ? least + 1 : 22);
        kv_plan_add(planner, sketch);
    }
    if (planner->moves_axis) {
        sketch.position = 0;
        kv_plan_add(planner, sketch);
    }
    sketch.setting = 1;
    if (planner->settings > 1)
        kv_plan_add(planner, sketch);
    /* As many elements, in another shape. */
    kv_sketch_set(planner, &sketch, first, 11);
    kv_sketch_set(planner, &sketch, planner->axes.count - 1, 44);
    kv_plan_add(planner, sketch);
    if (planner->job->offer.layouts == KV_CONTIGUOUS)
        return;
    for (int t = 0; t < planner->tensors; t++) {
        sketch.tensors[t].arrangement = KV_PADDED;
        if (t < planner->operands || t >= planner->inputs)
            kv_plan_add(planner, sketch);
    }
    if (planner->operands > 1 && planner->axes.patterns[1].has_batch && !planner->job->op->steps) {
        sketch.tensors[1].dropped = 1;
        kv_plan_add(planner, sketch);
    }
}

/* Several blocks along each axis in turn. A client pays far more for a call than a plugin does. */
static void add_repeats(kv_planner *planner) {
    int repeat = kv_is_external(planner->job->backend) ? 24 : 200;
    for (int axis = !planner->axes.has_batch; axis < planner->axes.count; axis++) {
        kv_sketch sketch = kv_sketch_new(planner, "many calls, for a race");
        kv_sketch_set(planner, &sketch, axis, axis == planner->main_axis ? 4099 : 131);
        sketch.budget = 1 << 12;
        sketch.input_class = KV_CLASS_TYPICAL;
        kv_spec *probe = kv_plan_add(planner, sketch);
        int wanted = axis == planner->main_axis ? repeat : repeat / 4;
        probe->repeat = probe->repeat > wanted || probe->repeat == 1 ? probe->repeat : wanted;
    }
}

void kv_plan_sequences(kv_planner *planner) {
    add_near_misses(planner);
    add_repeats(planner);
}
