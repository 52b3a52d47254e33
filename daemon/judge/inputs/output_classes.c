/* The class of input behind each output element. */
#include "daemon/judge/inputs/parts.h"

#include "daemon/judge/inputs/classes.h"
#include "daemon/judge/inputs/generate.h"
#include "daemon/judge/inputs/row_values.h"
#include "kernels/tensor/bits.h"

static void mixed_classes_of(const kv_spec *spec, int k, int64_t first, int64_t count,
                             uint8_t *classes) {
    kv_shape shape = kv_distinct_layout(&spec->inputs[k]).shape;
    if (kv_shape_elements(&shape) == kv_shape_elements(&spec->outputs->shape)) {
        kv_mixed_classes(kv_shape_elements(&shape), first, count, classes);
        return;
    }
    kv_layout own = kv_layout_contiguous(&shape),
              wide = kv_layout_broadcast(&own, &spec->outputs->shape);
    kv_layout indices = kv_layout_coalesce(&wide);
    int last = indices.shape.rank - 1;
    for (int64_t done = 0, run; done < count; done += run) {
        run = kv_min(count - done,
                     indices.shape.extents[last] - (first + done) % indices.shape.extents[last]);
        bool moves = indices.strides[last] != 0;
        kv_mixed_classes(own.storage, kv_layout_position(&indices, first + done), moves ? run : 1,
                         classes + done);
        if (!moves)
            memset(classes + done, classes[done], (size_t)run);
    }
}

KV_HOT static void keep_harder(uint8_t *restrict classes, const uint8_t *restrict other,
                               int64_t count) {
    for (int64_t i = 0; i < count; i++)
        classes[i] = other[i] > classes[i] ? other[i] : classes[i];
}

void kv_output_classes(const kv_operands *operands, int64_t first, int64_t step, int64_t count,
                       uint8_t *classes) {
    const kv_spec *spec = operands->spec;
    if (spec->op->rows) {
        kv_rows_classes(operands, first, step, count, classes);
        return;
    }
    uint8_t own[KV_BLOCK];
    memset(classes, KV_CLASS_NONE, (size_t)count);
    for (int k = 0; spec->op->elementwise && k < spec->input_count; k++) {
        kv_input_class input_class = spec->inputs[k].input_class;
        if (input_class == KV_CLASS_NONE || input_class == KV_CLASS_EXHAUSTIVE ||
            (spec->inputs[k].dtype == KV_BOOL && spec->dtype != KV_BOOL))
            continue;
        if (input_class == KV_CLASS_MIXED)
            mixed_classes_of(spec, k, first, count, own);
        else
            memset(own, (int)input_class, (size_t)count);
        keep_harder(classes, own, count);
    }
}
