#include "daemon/judge/rows/probes.h"

#include "daemon/ops/rows/traits.h"

kv_shape kv_probe_output_shape(const kv_spec *probe) {
    kv_shape shape;
    kv_error ignored;
    return probe->op->rows->output_shape(probe, &shape, &ignored) ? shape : (kv_shape){0};
}

void kv_probe_arrange_inputs(kv_spec *probe, kv_arrangement arrangement) {
    for (int k = 0; k < probe->input_count; k++)
        kv_probe_arrange(&probe->inputs[k], probe->inputs[k].shape, arrangement);
}

void kv_probe_arrange_output(kv_spec *probe, kv_arrangement arrangement) {
    kv_probe_arrange(&probe->output, kv_probe_output_shape(probe), arrangement);
}

void kv_probe_whole_numbers(kv_spec *probe, int low, int high) {
    const kv_dtype_traits *dtype = &kv_dtypes[probe->dtype];
    if (low < 0 && !dtype->is_float && dtype->min == 0)
        low = 0;
    for (int k = 0; k < probe->input_count; k++)
        kv_fill_range(&probe->inputs[k], KV_FILL_INTEGERS, low, high);

    if (probe->op->rows->traits->exact_on_integers)
        probe->tolerance.base = KV_RULE_EXACT;
}

void kv_probe_spread(kv_tensor_spec *tensor, kv_shape shape) {
    kv_layout packed = kv_layout_contiguous(&shape);
    tensor->has_strides = true;
    tensor->strides.rank = shape.rank;
    bool stretched = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        tensor->strides.extents[axis] = packed.strides[axis];
        if (!stretched && shape.extents[axis] > 1) {
            tensor->strides.extents[axis] += (INT64_C(1) << 31) / (shape.extents[axis] - 1);
            stretched = true;
        }
    }
}
