#include "daemon/definition/trace/tracer.h"

#include "daemon/base/text.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>

_Noreturn void kv_trace_fail(kv_tracer *tracer, const char *format, ...) {
    char problem[sizeof tracer->error->detail] = "";
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(problem, sizeof problem, format, arguments);
    va_end(arguments);
    if (tracer->at) {
        kv_invalid(tracer->error, "", "steps[%d], column %d: %s", tracer->step,
                   tracer->at->column + 1, problem);
        kv_error_within(tracer->error, "/definition/steps/%d", tracer->step);
    } else {
        kv_invalid(tracer->error, "/definition", "%s", problem);
    }
    longjmp(tracer->failed, 1);
}

kv_value kv_real_value(double number) {
    return (kv_value){KV_NUMBER_VALUE, KV_FLOAT64, .number = number};
}

kv_value kv_whole_value(int64_t number) {
    return (kv_value){KV_NUMBER_VALUE, KV_INT64, .number = (double)number};
}

kv_value kv_tensor_value(kv_tracer *tracer, kv_term term) {
    kv_term *kept = kv_arena_allocate(&tracer->arena, 1, sizeof term);
    *kept = term;
    return (kv_value){KV_TENSOR_VALUE, term.dtype, .term = kept};
}

kv_value kv_list_value(kv_tracer *tracer, const kv_value *items, int count) {
    kv_value *kept = kv_arena_allocate(&tracer->arena, (size_t)count, sizeof *kept);
    for (int i = 0; i < count; i++)
        kept[i] = items[i];
    return (kv_value){KV_LIST_VALUE, .items = kept, .count = count};
}

static _Noreturn void refuse(kv_tracer *tracer, kv_value value, const char *what,
                             const char *wanted) {
    static const char *const kinds[] = {"None",    "",    "a tensor", "a list",
                                        "a slice", "...", "text",     "a dtype"};
    if (value.kind == KV_NUMBER_VALUE)
        kv_trace_fail(tracer, "%s must be %s, not %g", what, wanted, value.number);
    kv_trace_fail(tracer, "%s must be %s, not %s", what, wanted, kinds[value.kind]);
}

double kv_as_real(kv_tracer *tracer, kv_value value, const char *what) {
    if (value.kind != KV_NUMBER_VALUE)
        refuse(tracer, value, what, "a number");
    return value.number;
}

int64_t kv_as_whole(kv_tracer *tracer, kv_value value, const char *what) {
    if (value.kind != KV_NUMBER_VALUE || value.number != floor(value.number) ||
        fabs(value.number) > (double)KV_MAX_ELEMENTS)
        refuse(tracer, value, what, "a whole number within 2^48");
    return (int64_t)value.number;
}

bool kv_as_flag(kv_tracer *tracer, kv_value value, const char *what) {
    if (value.kind != KV_NUMBER_VALUE || (value.number != 0 && value.number != 1))
        refuse(tracer, value, what, "true or false");
    return value.number != 0;
}

kv_dtype kv_as_dtype(kv_tracer *tracer, kv_value value) {
    kv_dtype named = value.kind == KV_TEXT_VALUE ? kv_dtype_find(value.text) : KV_NO_DTYPE;
    if (!named && value.kind != KV_DTYPE_VALUE)
        refuse(tracer, value, "dtype", "a dtype, such as float32");
    return named ? named : value.dtype;
}

kv_strided kv_as_wholes(kv_tracer *tracer, kv_value value, const char *what) {
    bool is_list = value.kind == KV_LIST_VALUE;
    kv_strided list = {.rank = is_list ? value.count : 1};
    if (list.rank > KV_MAX_VIEW_RANK)
        kv_trace_fail(tracer, "%s has more than the limit of %d items", what, KV_MAX_VIEW_RANK);
    for (int i = 0; i < list.rank; i++)
        list.extents[i] = kv_as_whole(tracer, is_list ? value.items[i] : value, what);
    return list;
}

int kv_as_axis(kv_tracer *tracer, kv_value value, int rank) {
    int64_t axis = kv_as_whole(tracer, value, "axis");
    if (axis < -rank || axis >= rank)
        kv_trace_fail(tracer, "axis %" PRId64 " is out of range for a tensor of rank %d", axis,
                      rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned kv_as_axes(kv_tracer *tracer, kv_value value, int rank) {
    if (value.kind == KV_NONE_VALUE)
        return (1U << rank) - 1;
    kv_strided listed = kv_as_wholes(tracer, value, "axis");
    unsigned set = 0;
    for (int i = 0; i < listed.rank; i++) {
        unsigned axis =
            1U << kv_as_axis(tracer, kv_whole_value(listed.extents[i]), (int)kv_max(rank, 1));
        if (set & axis)
            kv_trace_fail(tracer, "axis %" PRId64 " is given twice", listed.extents[i]);
        set |= axis;
    }
    return set & ((1U << rank) - 1);
}
