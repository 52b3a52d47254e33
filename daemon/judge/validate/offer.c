/* `bounds`, `rank`, `layouts` and `in_place`. */
#include "daemon/base/text.h"
#include "daemon/judge/validate/parts.h"
#include "daemon/ops/catalogue/backward.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>

static bool check_bound(const kv_spec *spec, const kv_axes *axes, const kv_bound *bound,
                        kv_error *error) {
    if (kv_axes_find(axes, bound->axis) >= 0)
        return kv_bound_up(bound, 0) >= 0 ||
               kv_invalid(error, "", "the bounds leave %s no extent: they ask for %s", bound->axis,
                          kv_bound_format(bound).text);
    char known[KV_MAX_AXES * KV_AXIS_NAME_SIZE] = "";
    for (int axis = !axes->has_batch; axis < axes->count; axis++)
        kv_text_append(known, sizeof known, "%s%s", *known ? ", " : "", axes->names[axis]);
    return kv_invalid(error, "", "%s has no axis \"%s\"; its axes are %s", kv_spec_op_name(spec),
                      bound->axis, known);
}

static bool check_ranks(const kv_spec *spec, const kv_axes *axes, kv_error *error) {
    const kv_signature *signature = spec->op->signature;
    const kv_pattern *first = &axes->patterns[0];
    int64_t least = first->count - first->optional_count;
    int64_t most = first->has_batch ? KV_MAX_RANK : first->count;
    int param = axes->position_param;
    int64_t axis = param >= 0 && spec->param_given[param] ? spec->params[param].integer : -1;
    const kv_tensor_info *info =
        signature->inputs.count ? signature->inputs.at : signature->outputs.at;
    for (int rank = 0; rank <= KV_MAX_RANK; rank++)
        if (spec->offer.ranks >> rank & 1 && (rank < least || rank > most))
            return kv_invalid(error, "/rank", "%s's %s has the shape [%s], so its rank can't be %d",
                              kv_spec_op_name(spec), info->name, info->shape, rank);
    int highest = (int)kv_max(31 - __builtin_clz(spec->offer.ranks | 1), 1);
    return !spec->offer.ranks || (axis >= -highest && axis < highest) ||
           kv_invalid(error, "/rank", "no tensor of this rank has the axis %" PRId64, axis);
}

static bool can_work_in_place(const kv_spec *spec) {
    kv_dtype output = kv_tensor_dtype(spec, spec->input_count);
    for (int k = 0; k < spec->op->signature->inputs.required; k++) {
        kv_dtype input = k < spec->input_count ? kv_tensor_dtype(spec, k) : spec->dtype;
        if (kv_op_can_alias(spec->op, k) && input == output)
            return true;
    }
    return false;
}

bool kv_offer_validate(const kv_spec *spec, const kv_axes *axes, kv_error *error) {
    const kv_offer *offer = &spec->offer;
    for (int i = 0; i < offer->bound_count; i++)
        if (!check_bound(spec, axes, &offer->bounds[i], error))
            return kv_error_within(error, "/bounds/%s", offer->bounds[i].axis);
    if (offer->in_place && !can_work_in_place(spec))
        return kv_invalid(error, "/in_place",
                          "%s can't work in place: no input has its output's shape and dtype",
                          kv_spec_op_name(spec));
    return check_ranks(spec, axes, error);
}

static bool check_extent(const kv_bound *bound, int64_t extent, kv_error *error) {
    extent = extent == KV_LEFT_OUT ? 1 : extent;
    return kv_bound_up(bound, extent) == extent ||
           kv_invalid(error, "/shapes",
                      "%s is %" PRId64 " in these shapes, but the bounds allow only %s",
                      bound->axis, extent, kv_bound_format(bound).text);
}

static bool check_tensor(const kv_spec *spec, const kv_axes *axes, int t, kv_error *error) {
    const kv_tensor_spec *tensor = &spec->tensors[t];
    bool has_any_rank = kv_pattern_of(axes, spec, t)->has_batch &&
                        !kv_is_incoming_gradient(spec->op, t) &&
                        (t < kv_spec_operands(spec) || spec->input_count == 0);
    if (has_any_rank && !kv_offer_takes_rank(&spec->offer, tensor->shape.rank))
        return kv_invalid(error, "/shapes", "the shape %s doesn't have the job's rank",
                          kv_shape_format(&tensor->shape).text);
    if (kv_offer_takes_layout(&spec->offer, &tensor->layout))
        return true;
    kv_invalid(error, "", "this layout isn't among the job's layouts, \"%s\"",
               kv_layouts_names[spec->offer.layouts]);
    return kv_error_within_tensor(spec, t, error);
}

bool kv_case_is_offered(const kv_spec *spec, const kv_axes *axes, const kv_extents *extents,
                        kv_error *error) {
    for (int i = 0; i < spec->offer.bound_count; i++) {
        const kv_bound *bound = &spec->offer.bounds[i];
        int axis = kv_axes_find(axes, bound->axis);
        const int64_t *found = axis == KV_BATCH ? extents->batch.extents : &extents->extents[axis];
        for (int n = 0; n < (axis == KV_BATCH ? extents->batch.rank : 1); n++)
            if (!check_extent(bound, found[n], error))
                return false;
    }
    for (int t = 0; t < kv_tensor_count(spec); t++)
        if (!check_tensor(spec, axes, t, error))
            return false;
    return true;
}
