#include "daemon/definition/shapes.h"

#include "daemon/base/text.h"
#include "daemon/definition/trace/trace.h"
#include "daemon/ops/models/extents.h"
#include "kernels/tensor/bits.h"

#include <math.h>

enum {
    MOST_TRIES = 260, /* of successive extents */
    FEWEST_TRIES = 9,
    LEARNING_NODES = 1 << 21, /* traced to learn the bounds, roughly */
    NODE_WORK = 200           /* what a node costs however small it is */
};

static kv_shape shape_of(const kv_term *output) {
    kv_shape shape = {.rank = output->view.rank};
    memcpy(shape.extents, output->view.extents, (size_t)shape.rank * sizeof *shape.extents);
    return shape;
}

static bool check_range(const kv_spec *spec, int k, kv_error *error) {
    const kv_tensor_info *info = kv_tensor_info_of(spec, k);
    const kv_tensor_spec *input = &spec->inputs[k];
    const kv_dtype_traits *traits = &kv_dtypes[input->dtype];
    double range[2];
    if (!info->range[0] || kv_shape_elements(&input->shape) == 0)
        return true;
    if (!kv_trace_range(spec, k, range, error))
        return false;
    double last = range[1] - (info->domain == KV_INDEX);
    double most =
        traits->is_float ? traits->max_finite : fmin((double)kv_integer_top(input->dtype), 0x1p53);
    if (range[0] <= last && last <= most &&
        range[0] >= (traits->is_float ? -most : fmax((double)traits->min, -0x1p53)))
        return true;
    kv_invalid(error, "", "the range of %s, from %g to %g, is empty or reaches beyond %s",
               info->name, range[0], range[1], traits->name);
    return kv_error_within(error, "/definition/inputs/%d/range", k);
}

static bool take_output(kv_spec *spec, int j, const kv_term *found, kv_error *error) {
    const kv_tensor_info *info = kv_tensor_info_of(spec, spec->input_count + j);
    kv_tensor_spec *output = &spec->outputs[j];
    kv_shape shape = shape_of(found);
    if (info->shape && !kv_shape_equal(&shape, &output->shape)) {
        kv_invalid(error, "", "the steps give %s the shape %s, but [%s] is %s here", info->name,
                   kv_shape_format(&shape).text, info->shape, kv_shape_format(&output->shape).text);
        return kv_error_within(error, "/definition/outputs/%d/shape", j);
    }
    output->shape = shape;
    output->dtype = found->dtype;
    return true;
}

/* An output's gradient has that output's shape, which a job may write as []. */
static bool take_gradient(kv_spec *spec, const kv_node *node, kv_error *error) {
    int k = (int)node->number;
    kv_shape *given = &spec->inputs[k].shape, found = shape_of(&(kv_term){.view = node->shape});
    if (given->rank == 0 && !kv_tensor_info_of(spec, k)->shape)
        *given = found;
    if (kv_shape_equal(given, &found))
        return true;
    kv_invalid(error, "", "%s must have its output's shape, %s, not %s",
               kv_tensor_info_of(spec, k)->name, kv_shape_format(&found).text,
               kv_shape_format(given).text);
    return kv_error_within(error, "/shapes/%d", k);
}

static double work_of(const kv_graph *graph) {
    return kv_graph_work(graph) + NODE_WORK * graph->count;
}

static double shape_outputs(kv_spec *spec, kv_error *error) {
    kv_graph graph;
    bool valid = kv_trace(&graph, spec, NULL, error);
    for (int j = 0; valid && j < spec->output_count; j++)
        valid = take_output(spec, j, &graph.outputs[j], error);
    for (int n = 0; valid && spec->op->forward && n < graph.count; n++)
        valid = graph.nodes[n].kind != KV_INPUT_NODE || take_gradient(spec, &graph.nodes[n], error);
    for (int k = 0; valid && k < spec->input_count; k++)
        valid = check_range(spec, k, error);
    double work = valid ? work_of(&graph) : -1;
    kv_graph_free(&graph);
    return work;
}

bool kv_shape_outputs(kv_spec *spec, kv_error *error) {
    return shape_outputs(spec, error) >= 0;
}

double kv_work_of_case(const kv_spec *spec) {
    kv_graph graph;
    kv_error error;
    double work = kv_trace(&graph, spec, NULL, &error) ? work_of(&graph) : -1;
    kv_graph_free(&graph);
    return work;
}

double kv_product_terms_of_case(const kv_spec *spec) {
    kv_graph graph;
    kv_error error;
    double terms = kv_trace(&graph, spec, NULL, &error) ? kv_graph_product_terms(&graph) : 0;
    kv_graph_free(&graph);
    return terms;
}

/* A job at other extents. It borrows all but its tensors. */
typedef struct {
    kv_spec spec;
    kv_tensor_spec tensors[KV_MAX_TENSORS];
} resized;

static double trace_at(resized *trial, const kv_spec *job, const kv_axes *axes,
                       const kv_extents *asked, kv_error *error) {
    kv_spec *spec = &trial->spec;
    kv_extents suited = *asked, *extents = &suited;
    kv_suit_extents(job, axes, extents);
    *spec = *job;
    const kv_tensor_infos *inputs = &job->op->signature->inputs;
    spec->input_count =
        job->input_count ? (int)kv_max(job->input_count, inputs->required) : inputs->count;
    spec->tensors = trial->tensors;
    spec->outputs = trial->tensors + spec->input_count;
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        int j = t - spec->input_count;
        spec->tensors[t] = (kv_tensor_spec){.dtype = j >= 0                 ? job->outputs[j].dtype
                                                     : t < job->input_count ? job->inputs[t].dtype
                                                                            : KV_NO_DTYPE};
        spec->tensors[t].dtype = j < 0 ? kv_tensor_dtype(spec, t) : spec->tensors[t].dtype;
        spec->tensors[t].shape = kv_extents_shape(extents, axes, spec, t);
    }
    if (!kv_extents_divide(extents, axes))
        return kv_invalid(error, "/bounds",
                          "the bounds leave no extents that the definition's shapes can divide") -
               1;
    return shape_outputs(spec, error);
}

double kv_work_at(const kv_spec *job, const kv_axes *axes, const kv_extents *extents) {
    resized trial;
    kv_error error;
    return trace_at(&trial, job, axes, extents, &error);
}

/* An axis that is named after a param has its value. */
static kv_bound own_bound(const kv_spec *job, const kv_axes *axes, int axis) {
    const kv_bound *given = kv_offer_bound(&job->offer, axes->names[axis]);
    kv_bound bound =
        given ? *given : (kv_bound){.min = 1, .max = KV_MAX_ELEMENTS, .multiple_of = 1};
    if (axes->params[axis] >= 0)
        bound.min = bound.max =
            kv_max(kv_min(job->params[axes->params[axis]].integer, KV_MAX_ELEMENTS), 0);
    return bound;
}

/* First different extents, which show axes that were mixed up; then ones that divide by more and
 * more. */
static kv_extents guess_extents(const kv_spec *job, const kv_axes *axes, int turn) {
    static const int64_t round[] = {0, 16, 64, 96, 256, 768, 840, 4, 1};
    kv_extents extents = {.batch = {.rank = axes->has_batch, .extents = {2}}};
    if (turn == sizeof round / sizeof *round)
        extents.batch.rank = -1;
    for (int axis = 1; axis < axes->count && extents.batch.rank >= 0; axis++) {
        kv_bound bound = own_bound(job, axes, axis);
        int64_t wanted = turn ? round[turn] : 2 * axis + 2, above = kv_bound_up(&bound, wanted);
        extents.extents[axis] = above >= 0 ? above : kv_bound_down(&bound, wanted);
    }
    return extents;
}

/* Where nothing holds, the fault that came latest in the steps is the likeliest to be the real one.
 */
static bool find_extents(resized *trial, const kv_spec *job, const kv_axes *axes, kv_extents *found,
                         kv_error *error) {
    for (int turn = 0; (*found = guess_extents(job, axes, turn)).batch.rank >= 0; turn++) {
        kv_error own;
        if (trace_at(trial, job, axes, found, &own) >= 0)
            return true;
        bool is_step = strstr(own.pointer, "/steps/");
        if (turn == 0 || !strstr(error->pointer, "/definition") ||
            (is_step && strverscmp(own.pointer, error->pointer) > 0))
            *error = own;
    }
    return false;
}

bool kv_try_steps(kv_spec *job, const kv_axes *axes, kv_error *error) {
    resized trial;
    kv_extents extents;
    if (!find_extents(&trial, job, axes, &extents, error))
        return false;
    for (int j = 0; j < job->output_count; j++)
        job->outputs[j].dtype = trial.spec.outputs[j].dtype;
    return true;
}

/* The first from `from` that holds with the other axes as they are, or -1. */
static int64_t next_extent(const kv_spec *job, const kv_axes *axes, kv_extents extents, int axis,
                           const kv_bound *bound, int64_t from, int64_t tries) {
    while (tries-- > 0 && (extents.extents[axis] = kv_bound_up(bound, from)) >= 0) {
        if (kv_work_at(job, axes, &extents) >= 0)
            return extents.extents[axis];
        from = extents.extents[axis] + 1;
    }
    return -1;
}

/* Views and numbers make no nodes, so the text counts too. */
static int size_of_trace(const kv_spec *spec) {
    enum { BYTES_PER_NODE = 32 };
    kv_graph graph;
    kv_error error;
    size_t bytes = 0;
    for (const char *const *step = spec->op->steps; *step; step++)
        bytes += strlen(*step);
    int nodes = kv_trace(&graph, spec, NULL, &error) ? graph.count : 0;
    kv_graph_free(&graph);
    return 1 + nodes + (int)(bytes / BYTES_PER_NODE);
}

/* One axis may hold another up, as the heads do their groups, so each is lowered twice. */
int kv_learn_bounds(const kv_spec *job, const kv_axes *axes, kv_bound *bounds) {
    resized trial;
    kv_extents least;
    kv_error error;
    int size = find_extents(&trial, job, axes, &least, &error) ? size_of_trace(&trial.spec) : 1;
    int64_t tries = kv_max(kv_min(LEARNING_NODES / size / axes->count, MOST_TRIES), FEWEST_TRIES);
    for (int axis = 0; axis < axes->count; axis++)
        bounds[axis] = own_bound(job, axes, axis);
    for (int round = 0; round < 2; round++)
        for (int axis = 1; axis < axes->count; axis++) {
            int64_t found = next_extent(job, axes, least, axis, &bounds[axis], 1, tries);
            least.extents[axis] = found >= 0 ? found : least.extents[axis];
        }
    for (int axis = 1; axis < axes->count; axis++) {
        kv_bound *bound = &bounds[axis];
        int64_t first = least.extents[axis],
                step = next_extent(job, axes, least, axis, bound, first + 1, tries) - first;
        if (step > 0 && first % step == 0 && !bound->power_of_two && !bound->choice_count)
            bound->multiple_of = step;
        bound->min = bound->min == 0 && first == kv_bound_up(bound, 1) ? 0 : first;
    }
    return size;
}

void kv_label_output(const kv_spec *spec, const kv_axes *axes, int output, int *labels) {
    const kv_shape *shape = &spec->outputs[output].shape;
    resized trial;
    kv_extents extents;
    kv_error error;
    kv_extents_read(&extents, axes, spec, spec->input_count, &error);
    for (int position = 0; position < shape->rank; position++)
        labels[position] = KV_FIXED;
    for (int axis = 1; axis < axes->count; axis++) {
        kv_extents doubled = extents;
        doubled.extents[axis] *= 2;
        if (trace_at(&trial, spec, axes, &doubled, &error) < 0)
            continue;
        const kv_shape *other = &trial.spec.outputs[output].shape;
        for (int position = 0; position < shape->rank && other->rank == shape->rank; position++)
            if (shape->extents[position] == extents.extents[axis] &&
                other->extents[position] == doubled.extents[axis])
                labels[position] = axis;
    }
}
