#include "daemon/judge/plan/sketch.h"

#include "daemon/base/memory.h"
#include "daemon/definition/shapes.h"
#include "daemon/judge/inputs/random.h"
#include "daemon/ops/catalogue/backward.h"
#include "daemon/ops/models/extents.h"
#include "kernels/tensor/bits.h"

#include <math.h>

enum {
    USUAL_ROWS = 27, /* enough for `mixed` to show every pattern of row */
    USUAL_BUDGET = 1 << 15,
    AFFORDABLE = 1 << 20,
    AFFORDABLE_STEPS =
        1 << 17, /* where a sketch sets more of a defined op's axes than it can afford */
    WORK_PER_ELEMENT = 8,
    PATIENT_ROUNDS = 6, /* of shrinking, after which each halves twice as many axes as the last */
    STEPS_PER_ELEMENT = 32 /* multiplying and adding is that much cheaper than judging */
};

static const kv_pattern *first_pattern(const kv_planner *planner) {
    return &planner->axes.patterns[0];
}

static void survey_steps(kv_planner *planner) {
    const kv_axes *axes = &planner->axes;
    planner->trace_size = kv_learn_bounds(planner->job, axes, planner->learnt);
    planner->main_axis = KV_BATCH;
    for (int axis = 0; axis < axes->count; axis++) {
        planner->bounds[axis] = &planner->learnt[axis];
        planner->depths[axis] = 3;
    }
    for (const kv_pattern *pattern = axes->patterns + planner->inputs; pattern-- > axes->patterns;)
        for (int i = 0; i < pattern->count; i++) {
            int axis = pattern->items[i].axis;
            if (axis != KV_FIXED) {
                planner->depths[axis] = (int)kv_min(planner->depths[axis], pattern->count - 1 - i);
                planner->main_axis = axis;
            }
        }
}

void kv_planner_open(kv_planner *planner, kv_plan *plan, const kv_spec *job) {
    const kv_tensor_infos *inputs = &job->op->signature->inputs;
    *plan = (kv_plan){0};
    *planner =
        (kv_planner){plan, job, .is_deep = job->plan == KV_DEEP_PLAN, .settings = 1, .share = 1};
    kv_axes *axes = &planner->axes;
    kv_axes_of(axes, job->op);
    for (int axis = 0; axis < axes->count; axis++)
        planner->bounds[axis] = kv_offer_bound(&job->offer, axes->names[axis]);
    planner->inputs =
        job->input_count ? (int)kv_max(job->input_count, inputs->required) : inputs->count;
    planner->tensors = planner->inputs + job->output_count;
    planner->operands = planner->inputs - (job->has_scalar || kv_op_takes_scalar(job->op));
    const kv_pattern *first = first_pattern(planner);
    if (job->op->steps)
        survey_steps(planner);
    else
        planner->main_axis = axes->along >= 0 ? axes->along : first->items[first->count - 1].axis;
    planner->moves_axis = axes->position_param >= 0 && !job->param_given[axes->position_param];
    for (int i = 0; i < kv_op_param_count(job->op); i++)
        if (!job->param_given[i])
            planner->settings = (int)kv_max(planner->settings, 1 + job->op->params[i].probes.count);
}

/* A defined op's params and optional inputs are whole features, so about half the probes use them.
 */
static void vary_options(const kv_planner *planner, kv_sketch *sketch) {
    const kv_spec *job = planner->job;
    int turn = planner->plan->count;
    int optional = job->input_count ? 0 : planner->inputs - job->op->signature->inputs.required;
    sketch->setting = turn % 7 < 4 ? turn / 7 * 4 + turn % 7 : job->op->usual_setting;
    sketch->omitted_inputs = turn % 5 < 2 ? optional : turn / 5 % (int)kv_max(optional, 1);
}

kv_sketch kv_sketch_new(const kv_planner *planner, const char *purpose) {
    static const int64_t ragged[] = {37, 17, 19, 35, 21};
    int turn = planner->plan->count;
    kv_sketch sketch = {purpose, .position = -1, .budget = USUAL_BUDGET,
                        .input_class = KV_CLASS_MIXED};
    for (int axis = 1; axis < planner->axes.count; axis++)
        sketch.extents.extents[axis] = ragged[(turn + axis) % 5];
    kv_sketch_set_rank(planner, &sketch, planner->job->op->signature->usual_rank);
    sketch.extents.batch.extents[0] = USUAL_ROWS;
    /* A kernel may offer only the defaults, so most probes have them. */
    sketch.setting = turn % 3 == 2 ? turn / 3 + 1 : planner->job->op->usual_setting;
    if (planner->job->op->steps)
        vary_options(planner, &sketch);
    return sketch;
}

int kv_sketch_rank(const kv_planner *planner, const kv_sketch *sketch) {
    const kv_pattern *first = first_pattern(planner);
    int rank = sketch->extents.batch.rank;
    for (int i = 0; i < first->count; i++)
        rank += first->items[i].axis == KV_FIXED ||
                sketch->extents.extents[first->items[i].axis] != KV_LEFT_OUT;
    return rank;
}

static void leave_out_optional_axes(const kv_planner *planner, kv_sketch *sketch, bool out) {
    for (int t = 0; t < kv_max(planner->inputs, 1); t++) {
        const kv_pattern *pattern = &planner->axes.patterns[t];
        for (int i = 0; i < pattern->count; i++)
            if (pattern->items[i].optional) {
                int64_t *extent = &sketch->extents.extents[pattern->items[i].axis];
                *extent = out ? KV_LEFT_OUT : *extent == KV_LEFT_OUT ? 1 : *extent;
            }
    }
}

void kv_sketch_set_rank(const kv_planner *planner, kv_sketch *sketch, int rank) {
    const kv_pattern *first = first_pattern(planner);
    kv_shape *batch = &sketch->extents.batch;
    int wanted = first->has_batch ? (int)kv_max(rank - first->count, 0) : 0;
    leave_out_optional_axes(planner, sketch, rank < first->count);
    for (; batch->rank > wanted; batch->rank--)
        batch->extents[0] *= batch->rank > 1 ? batch->extents[batch->rank - 1] : 1;
    for (; batch->rank < wanted; batch->rank++)
        batch->extents[batch->rank] = batch->rank == 0 || batch->rank == 2 ? 3 : 2;
}

void kv_sketch_set(const kv_planner *planner, kv_sketch *sketch, int axis, int64_t extent) {
    if (axis == KV_BATCH && sketch->extents.batch.rank == 0)
        kv_sketch_set_rank(planner, sketch, first_pattern(planner)->count + 1);
    *(axis == KV_BATCH ? sketch->extents.batch.extents : &sketch->extents.extents[axis]) = extent;
    sketch->kept |= 1U << axis;
}

void kv_sketch_set_all(const kv_planner *planner, kv_sketch *sketch, int64_t extent) {
    for (int i = 0; i < sketch->extents.batch.rank; i++)
        sketch->extents.batch.extents[i] = extent;
    for (int axis = 1; axis < planner->axes.count; axis++)
        if (sketch->extents.extents[axis] != KV_LEFT_OUT)
            sketch->extents.extents[axis] = extent;
}

static double cost_by_signature(const kv_planner *planner, const kv_sketch *sketch) {
    const kv_signature *signature = planner->job->op->signature;
    const int64_t *extents = sketch->extents.extents;
    double batch = (double)kv_shape_elements(&sketch->extents.batch), steps = batch, largest = 0;
    for (int axis = 1; axis < planner->axes.count; axis++)
        steps *= planner->axes.params[axis] < 0 ? fabs((double)extents[axis]) : 1;
    for (int t = 0; t < signature->inputs.count + signature->outputs.count; t++) {
        const kv_pattern *pattern = &planner->axes.patterns[t];
        double elements = pattern->has_batch ? batch : 1;
        for (int i = 0; i < pattern->count; i++)
            elements *= fabs((double)(pattern->items[i].axis == KV_FIXED
                                          ? pattern->items[i].extent
                                          : extents[pattern->items[i].axis]));
        largest = fmax(largest, elements);
    }
    return fmax(largest, steps / STEPS_PER_ELEMENT);
}

/* The offered rank that is nearest from above, or else from below. */
static void conform_rank(const kv_planner *planner, kv_sketch *sketch) {
    const kv_spec *job = planner->job;
    int param = planner->axes.position_param, wanted = kv_sketch_rank(planner, sketch);
    if (param >= 0 && job->param_given[param])
        sketch->position =
            (int)kv_max(kv_min(job->params[param].integer, KV_MAX_RANK), -KV_MAX_RANK);
    int least = sketch->position < 0 ? -sketch->position : sketch->position + 1;
    int rank = least > 1 ? (int)kv_min(kv_max(wanted, least), KV_MAX_RANK) : wanted;
    while (rank < KV_MAX_RANK && !kv_offer_takes_rank(&job->offer, rank))
        rank++;
    while (rank > 0 && !kv_offer_takes_rank(&job->offer, rank))
        rank--;
    if (rank != wanted)
        kv_sketch_set_rank(planner, sketch, rank);
}

/* Numbers the named axes, and then each batch axis. */
static int64_t *extent_at(const kv_planner *planner, kv_sketch *sketch, int slot, int *axis) {
    int named = planner->axes.count - 1;
    *axis = slot < named ? slot + 1 : KV_BATCH;
    if (slot < named)
        return &sketch->extents.extents[*axis];
    return slot - named < sketch->extents.batch.rank ? &sketch->extents.batch.extents[slot - named]
                                                     : NULL;
}

static void conform_extents(const kv_planner *planner, kv_sketch *sketch) {
    int64_t *extent;
    for (int slot = 0, axis; (extent = extent_at(planner, sketch, slot, &axis)); slot++) {
        int64_t above = kv_bound_up(planner->bounds[axis], *extent);
        if (*extent != KV_LEFT_OUT)
            *extent = above >= 0 ? above : kv_bound_down(planner->bounds[axis], *extent);
    }
}

static void set_param(kv_spec *probe, int param, double value) {
    if (param >= 0 && !probe->param_given[param])
        probe->params[param] = kv_number_real(value);
}

/* Takes the first setting from the sketch's on that suits the job's dtype and params. */
static void set_params(const kv_planner *planner, const kv_sketch *sketch, kv_spec *probe) {
    const kv_op *op = probe->op;
    kv_error error;
    for (int tried = 0; tried < planner->settings; tried++) {
        int setting = (sketch->setting + tried) % planner->settings;
        for (int i = 0; i < kv_op_param_count(op); i++)
            set_param(probe, i,
                      setting > 0 && setting <= op->params[i].probes.count
                          ? op->params[i].probes.values[setting - 1]
                          : op->params[i].default_value);
        if (!op->check_params || op->check_params(probe->params, probe->dtype, &error))
            break;
    }
    set_param(probe, planner->axes.position_param, sketch->position);
    for (int axis = 1; axis < planner->axes.count; axis++)
        set_param(probe, planner->axes.params[axis], (double)sketch->extents.extents[axis]);
    for (int i = 0; i < kv_op_param_count(op); i++)
        probe->param_given[i] = true;
}

/* Steps may need one axis to be a multiple of another, or equal to it. Gives their work, or less
 * than 0. */
static double suit_steps(const kv_planner *planner, kv_sketch *sketch) {
    kv_extents *extents = &sketch->extents;
    kv_spec job = *planner->job; /* borrowed, with the sketch's params */
    set_params(planner, sketch, &job);
    kv_suit_extents(&job, &planner->axes, extents);
    double work = kv_work_at(&job, &planner->axes, extents);
    int named = planner->axes.count - 1;
    for (int turn = 0; work < 0 && turn < kv_min(2 * named * named, 128); turn++) {
        kv_extents tried = *extents;
        int axis = 1 + turn % named;
        int64_t *own = &tried.extents[axis],
                other = kv_max(tried.extents[1 + turn / named % named], 1);
        *own = kv_bound_up(planner->bounds[axis],
                           turn < named * named ? kv_divide_up(*own, other) * other : other);
        if (*own > 0 && *own != extents->extents[axis] &&
            (work = kv_work_at(&job, &planner->axes, &tried)) >= 0)
            *extents = tried;
    }
    return work;
}

/* Of the next sketch. The golden ratio keeps the share out of step with any section's turns. */
static bool is_passed_over(const kv_planner *planner) {
    return fmod(planner->plan->count * 0.6180339887, 1) >= planner->share;
}

double kv_sketch_cost(const kv_planner *planner, const kv_sketch *sketch) {
    if (!planner->job->op->steps || is_passed_over(planner))
        return cost_by_signature(planner, sketch);
    kv_sketch suited = *sketch;
    conform_extents(planner, &suited);
    double work = suit_steps(planner, &suited);
    return work >= 0 ? work / WORK_PER_ELEMENT : cost_by_signature(planner, &suited);
}

/* A defined op's leading axes count as larger than they are, since kernels seldom tile them. */
static bool halve_largest_axis(const kv_planner *planner, kv_sketch *sketch, int64_t least) {
    int64_t *extent, *largest = NULL, half = 0, weight = 0;
    for (int slot = 0, axis; (extent = extent_at(planner, sketch, slot, &axis)); slot++) {
        int64_t smaller = kv_bound_up(planner->bounds[axis], kv_max(*extent / 2 | 1, least));
        smaller = smaller < *extent ? smaller : kv_bound_down(planner->bounds[axis], *extent - 1);
        int param = planner->axes.params[axis];
        bool is_given = param >= 0 && planner->job->param_given[param];
        if (!is_given && !(sketch->kept >> axis & 1) && smaller >= least &&
            *extent << 2 * planner->depths[axis] > weight) {
            weight = *extent << 2 * planner->depths[axis];
            largest = extent;
            half = smaller;
        }
    }
    if (largest)
        *largest = half;
    return largest;
}

/* An axis that is a param, such as topk's k, picks from `along`, so it can't be the longer. */
static void conform_picks(const kv_planner *planner, kv_sketch *sketch) {
    int64_t *extents = sketch->extents.extents, *length = &extents[planner->main_axis];
    for (int axis = 1; axis < planner->axes.count; axis++) {
        int param = planner->axes.params[axis];
        bool given = param >= 0 && planner->job->param_given[param];
        if (given)
            extents[axis] = kv_min(planner->job->params[param].integer, KV_MAX_ELEMENTS);
        if (param >= 0 && extents[axis] > *length && (given || sketch->kept >> axis & 1)) {
            *length += extents[axis];
            sketch->kept |= 1U << planner->main_axis;
        } else if (param >= 0) {
            extents[axis] = kv_min(extents[axis], *length);
        }
    }
}

static void shrink_to(const kv_planner *planner, kv_sketch *sketch, double budget) {
    while (kv_sketch_cost(planner, sketch) > budget && halve_largest_axis(planner, sketch, 1))
        conform_picks(planner, sketch);
}

/* Each cost takes a trace, so several axes are halved between two. */
static void shrink_steps_to(const kv_planner *planner, kv_sketch *sketch, double budget,
                            int64_t least) {
    int haste = -PATIENT_ROUNDS;
    for (double excess; (excess = kv_sketch_cost(planner, sketch) / budget) > 1; haste++)
        for (int64_t halvings = (ilogb(excess) * 2 / 3 + 1) << kv_max(haste, 0); halvings > 0;
             halvings--)
            if (!halve_largest_axis(planner, sketch, least))
                return;
}

/* An axis of length 1 hides most faults along it, so those come last. Where the axes that were set
 * are too much together, they take turns to stay. */
static void conform_to_steps(const kv_planner *planner, kv_sketch *sketch) {
    double budget = (double)kv_max(sketch->budget == INT64_MAX ? 0 : sketch->budget, USUAL_BUDGET);
    int turn = planner->plan->count;
    sketch->kept &= ~kv_shorten_axes(planner->job, &planner->axes, &sketch->extents);
    conform_extents(planner, sketch);
    shrink_steps_to(planner, sketch, budget, 2);
    while (!sketch->is_essential && __builtin_popcount(sketch->kept) > 1 &&
           !(sketch->kept >> turn % planner->axes.count & 1))
        turn++;
    if (!sketch->is_essential && __builtin_popcount(sketch->kept) > 1)
        sketch->kept = 1U << turn % planner->axes.count;
    shrink_steps_to(planner, sketch, fmax(budget, AFFORDABLE_STEPS), 2);
    shrink_steps_to(planner, sketch, fmax(budget, AFFORDABLE), 1);
    suit_steps(planner, sketch);
    /* A few large rows drown the others in any sum across rows. */
    if (sketch->input_class == KV_CLASS_MIXED && planner->plan->count % 4)
        sketch->input_class = KV_CLASS_TYPICAL;
}

static void conform(const kv_planner *planner, kv_sketch *sketch) {
    conform_rank(planner, sketch);
    if (planner->job->op->steps) {
        conform_to_steps(planner, sketch);
        return;
    }
    conform_picks(planner, sketch);
    double asked = kv_sketch_cost(planner, sketch);
    conform_extents(planner, sketch);
    shrink_to(planner, sketch, (double)sketch->budget);
    if (sketch->is_essential || planner->is_deep)
        return;
    sketch->kept = 0;
    shrink_to(planner, sketch, fmax(2 * asked, AFFORDABLE));
}

static kv_shape broadcast_from(kv_shape shape, unsigned ones, int dropped) {
    kv_shape smaller = {0};
    for (int axis = dropped; axis < shape.rank; axis++)
        smaller.extents[smaller.rank++] =
            ones >> (shape.rank - 1 - axis) & 1 ? 1 : shape.extents[axis];
    return smaller;
}

static void set_tensors(const kv_planner *planner, const kv_sketch *sketch, kv_spec *probe) {
    const kv_spec *job = planner->job;
    for (int t = 0; t < kv_tensor_count(probe); t++) {
        int output = t - probe->input_count, slot = output < 0 ? t : planner->inputs + output;
        kv_tensor_spec *tensor = &probe->tensors[t];
        bool is_listed = output >= 0 ? output < job->output_count : t < job->input_count;
        if (is_listed)
            tensor->dtype = (output >= 0 ? job->outputs[output] : job->inputs[t]).dtype;
        if (probe->op->steps)
            tensor->dtype = kv_tensor_dtype(probe, t);
        if (!tensor->dtype && kv_tensor_info_of(probe, t)->dtype == KV_ANY_DTYPE)
            tensor->dtype = (kv_dtype)(KV_FLOAT64 + planner->plan->count % (KV_DTYPE_END - 1));
        tensor->ignore_padding = output >= 0 && is_listed && job->outputs[output].ignore_padding;
        if (output < 0 && t >= planner->operands)
            continue;
        tensor->shape = broadcast_from(kv_extents_shape(&sketch->extents, &planner->axes, probe, t),
                                       sketch->tensors[slot].ones, sketch->tensors[slot].dropped);
    }
}

/* The shapes that follow from a defined op's steps are found first. */
static void arrange_tensors(const kv_planner *planner, const kv_sketch *sketch, kv_spec *probe) {
    kv_error error;
    bool is_shaped = !probe->op->steps;
    for (int t = 0; t < kv_tensor_count(probe); t++) {
        int output = t - probe->input_count;
        kv_arrangement arrangement =
            sketch->tensors[output < 0 ? t : planner->inputs + output].arrangement;
        if (arrangement != KV_PACKED && !is_shaped)
            is_shaped = kv_shape_outputs(probe, &error);
        if (output >= 0 || t < planner->operands)
            kv_arrange(&probe->tensors[t], arrangement, planner->plan->count + t);
    }
}

/* A job that lists none of a defined op's tensors is sometimes asked for its optional outputs. */
static int count_outputs(const kv_planner *planner, int inputs) {
    const kv_spec *job = planner->job;
    if (job->op->forward)
        return kv_backward_outputs(job->op, inputs);
    bool asks_all = job->op->steps && job->input_count == 0 && planner->plan->count % 11 < 3;
    return asks_all ? job->op->signature->outputs.count : job->output_count;
}

kv_spec *kv_plan_add(kv_planner *planner, kv_sketch sketch) {
    kv_plan *plan = planner->plan;
    bool is_wanted = !is_passed_over(planner);
    if (is_wanted)
        conform(planner, &sketch);
    if (plan->count == plan->capacity) {
        plan->capacity = plan->capacity ? 2 * plan->capacity : 256;
        plan->probes = kv_reallocate(plan->probes, (size_t)plan->capacity, sizeof *plan->probes);
    }
    plan->probes[plan->count].purpose = is_wanted ? sketch.purpose : NULL;
    kv_spec *probe = &plan->probes[plan->count].spec;
    kv_spec_copy_settings(probe, planner->job);
    int inputs = planner->inputs - sketch.omitted_inputs;
    kv_spec_resize(probe, inputs, count_outputs(planner, inputs));
    probe->plan = KV_SINGLE_CASE;
    probe->min_coverage = 0;
    probe->offer.in_place = false;
    probe->shape_count = planner->inputs ? planner->operands - sketch.omitted_inputs : 1;
    probe->input_class = sketch.input_class;
    probe->seed = kv_random_word(planner->job->seed, KV_STREAM_PLAN, plan->count) >> 11;
    set_params(planner, &sketch, probe);
    set_tensors(planner, &sketch, probe);
    if (is_wanted)
        arrange_tensors(planner, &sketch, probe);
    plan->count++;
    return probe;
}
