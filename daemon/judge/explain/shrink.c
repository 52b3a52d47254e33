#include "daemon/judge/explain/shrink.h"

#include "daemon/judge/validate/validate.h"
#include "daemon/ops/axes.h"
#include "kernels/tensor/bits.h"

#include <math.h>

/* All tries together judge at most twice the failing case's elements, and this many more. */
enum { SPARE_ELEMENTS = 1 << 23 };

typedef struct {
    kv_shrink_oracle *oracle;
    kv_axes axes;
    kv_spec best;
    bool improved;
    int tries_left;
    double elements_left;
} search;

/* Padding is filled and checked too, and may dwarf the elements. */
static double cost_of(const kv_spec *spec) {
    int64_t elements = kv_spec_elements(spec);
    for (int t = 0; t < kv_tensor_count(spec); t++)
        elements = kv_max(elements, spec->tensors[t].layout.storage);
    return (double)elements * spec->repeat;
}

static void pin_inputs(kv_spec *spec, const kv_worst *element) {
    spec->input_class = KV_CLASS_NONE;
    spec->scalar_drawn = false;
    for (int k = 0; k < kv_spec_operands(spec); k++) {
        /* JSON has one NaN, and the case must replay from there. */
        kv_number value = isnan(element->inputs[k].real) ? kv_number_real(NAN) : element->inputs[k];
        kv_fill_values(&spec->inputs[k], &value, 1);
    }
}

static void drop_layout(kv_tensor_spec *tensor) {
    tensor->has_storage = tensor->has_strides = tensor->in_place = false;
    tensor->offset = 0;
}

static void make_line(kv_spec *spec, int64_t length) {
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        drop_layout(&spec->tensors[t]);
        spec->tensors[t].shape = (kv_shape){spec->tensors[t].shape.rank > 0, {length}};
    }
}

bool kv_case_of_element(const kv_spec *original, const kv_worst *element, int64_t length,
                        kv_spec *spec) {
    kv_error error;
    kv_spec_copy(spec, original);
    spec->keep = false;
    pin_inputs(spec, element);
    make_line(spec, length);
    return kv_spec_validate(spec, &error);
}

static kv_spec draft(const search *work) {
    kv_spec spec;
    kv_spec_copy(&spec, &work->best);
    return spec;
}

/* Takes the candidate. Returns whether it is the new best. */
static bool attempt(search *work, kv_spec candidate) {
    kv_error error;
    kv_shrink_answer answer = KV_FAILS_OTHERWISE;
    if (work->tries_left > 0 && kv_spec_validate(&candidate, &error)) {
        work->elements_left -= cost_of(&candidate);
        answer = work->elements_left < 0 ? KV_STOP_SHRINKING
                                         : work->oracle->try_case(work->oracle, &candidate);
        work->tries_left = answer == KV_STOP_SHRINKING ? 0 : work->tries_left - 1;
    }
    kv_spec_free(answer == KV_FAILS_ALIKE ? &work->best : &candidate);
    if (answer == KV_FAILS_ALIKE)
        work->best = candidate;
    work->improved |= answer == KV_FAILS_ALIKE;
    return answer == KV_FAILS_ALIKE;
}

/* The greatest extent with that label, or 0. With `to`, changes each that has it. */
static int64_t resize(const search *work, kv_spec *spec, int label, int64_t from, int64_t to) {
    int64_t greatest = 0;
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        if (to && kv_pattern_of(&work->axes, spec, t)->follows_steps)
            spec->tensors[t].shape.rank = 0;
        kv_axis_labels labels = kv_axes_label(&work->axes, spec, t);
        for (int position = 0; position < spec->tensors[t].shape.rank; position++) {
            int64_t *extent = &spec->tensors[t].shape.extents[position];
            if (labels.at[position] != label)
                continue;
            int64_t own = *extent * labels.per[position] / labels.times[position];
            greatest = kv_max(greatest, own);
            *extent =
                to && own == from ? to * labels.times[position] / labels.per[position] : *extent;
        }
    }
    if (to && !spec->op->steps && label < KV_MAX_AXES && work->axes.params[label] >= 0)
        spec->params[work->axes.params[label]] = kv_number_integer(to);
    return greatest;
}

/* Narrows the range between an extent that passes and one that fails. */
static void try_extent(search *work, int label, int64_t wanted, int64_t *passing,
                       int64_t *failing) {
    const char *axis = work->axes.names[label < KV_MAX_AXES ? label : KV_BATCH];
    int64_t extent = kv_bound_up(kv_offer_bound(&work->best.offer, axis), wanted);
    if (extent < 0 || extent >= *failing) {
        *passing = wanted < *failing ? kv_max(*passing, *failing - 1) : *passing;
    } else if (extent > *passing) {
        kv_spec candidate = draft(work);
        resize(work, &candidate, label, *failing, extent);
        *(attempt(work, candidate) ? failing : passing) = extent;
    }
}

/* Faults cluster beside powers of two and needn't grow with size, so try those before bisecting. */
static void shrink_axis(search *work, int label) {
    int64_t passing = 0, failing = resize(work, &work->best, label, 0, 0);
    for (int64_t power = 2; power <= failing; power *= 2)
        for (int64_t extent = power - 1; extent <= power + 1; extent++)
            try_extent(work, label, extent, &passing, &failing);
    while (passing + 1 < failing && work->tries_left > 0)
        try_extent(work, label, passing + (failing - passing) / 2, &passing, &failing);
}

static void drop_first(kv_shape *shape) {
    shape->rank = (int)kv_max(shape->rank - 1, 0);
    memmove(shape->extents, shape->extents + 1, (size_t)shape->rank * sizeof *shape->extents);
}

/* Of the tensors whose first axis is that batch axis, of length 1. False if there are none. */
static bool drop_leading_axis(search *work, int label) {
    kv_spec candidate = draft(work);
    int param = work->axes.position_param;
    bool changed = false;
    for (int t = 0; t < kv_tensor_count(&candidate); t++) {
        kv_tensor_spec *tensor = &candidate.tensors[t];
        if (tensor->shape.rank == 0 || tensor->shape.extents[0] != 1 ||
            kv_axes_label(&work->axes, &work->best, t).at[0] != label)
            continue;
        changed |= t < candidate.shape_count;
        drop_first(&tensor->shape);
        drop_first(&tensor->storage);
        drop_first(&tensor->strides);
    }
    if (param >= 0 && candidate.params[param].integer > 0)
        candidate.params[param] = kv_number_integer(candidate.params[param].integer - 1);
    if (changed)
        return attempt(work, candidate);
    kv_spec_free(&candidate);
    return false;
}

static void shrink_axes(search *work) {
    for (int label = KV_MAX_AXES + KV_MAX_RANK - 1; label > 0; label--) {
        shrink_axis(work, label);
        if (label >= KV_MAX_AXES)
            drop_leading_axis(work, label);
    }
}

static void drop_layouts(search *work) {
    for (int t = kv_tensor_count(&work->best) - 1; t >= 0; t--)
        if (kv_tensor_has_layout(&work->best.tensors[t]) || work->best.tensors[t].in_place) {
            kv_spec candidate = draft(work);
            drop_layout(&candidate.tensors[t]);
            attempt(work, candidate);
        }
}

/* One element's inputs free the failure from the seed and the position. True if that is enough. */
static bool pin(search *work, const kv_worst *worst) {
    kv_spec candidate;
    kv_case_of_element(&work->best, worst, 1, &candidate);
    if (attempt(work, candidate))
        return true;
    if (!kv_spec_is_exhaustive(&work->best)) {
        candidate = draft(work);
        pin_inputs(&candidate, worst);
        attempt(work, candidate);
    }
    return false;
}

/* Their bytes, or their sweep, fit no other shape. */
static bool has_fixed_shapes(const kv_spec *spec) {
    for (int k = 0; k < spec->input_count; k++)
        if (spec->inputs[k].fill == KV_FILL_UPLOAD)
            return true;
    return kv_spec_is_exhaustive(spec);
}

static void simplify(search *work, const kv_worst *worst) {
    const kv_spec *best = &work->best;
    bool is_elementwise = best->op->signature->broadcasts;
    if ((is_elementwise && worst && worst->input_count == best->input_count && pin(work, worst)) ||
        has_fixed_shapes(best))
        return;
    drop_layouts(work);
    shrink_axes(work);
    if (!is_elementwise || best->outputs->shape.rank < 2)
        return;
    kv_spec line = draft(work); /* for a fault that only counts elements */
    make_line(&line, kv_shape_elements(&best->outputs->shape));
    if (attempt(work, line))
        shrink_axes(work);
}

bool kv_shrink(const kv_spec *failing, const kv_worst *worst, kv_shrink_oracle *oracle,
               kv_spec *smallest) {
    search work = {oracle, .tries_left = KV_MAX_SHRINK_TRIES,
                   .elements_left = 2.0 * cost_of(failing) + SPARE_ELEMENTS};
    kv_axes_of(&work.axes, failing->op);
    kv_spec_copy(&work.best, failing);
    work.best.keep = false;
    simplify(&work, worst);
    if (work.improved)
        *smallest = work.best;
    else
        kv_spec_free(&work.best);
    return work.improved;
}
