#include "daemon/base/text.h"
#include "daemon/judge/validate/parts.h"
#include "kernels/tensor/bits.h"
#include "kernels/tensor/promotion.h"

typedef struct {
    char text[240];
} dtype_list;

static dtype_list list_dtypes(unsigned set) {
    dtype_list list = {""};
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (set >> dtype & 1)
            kv_text_append(list.text, sizeof list.text, "%s%s",
                           !*list.text         ? ""
                           : set >> dtype == 1 ? " or "
                                               : ", ",
                           kv_dtypes[dtype].name);
    return list;
}

static kv_dtype implied_dtype(const kv_spec *spec) {
    const kv_tensor_infos *inputs = &spec->op->signature->inputs;
    int first = 0;
    while (first < inputs->count &&
           (inputs->at[first].domain >= KV_INDEX || inputs->at[first].fixed))
        first++;
    if (first > 0 && first == inputs->count && inputs->at->fixed && spec->op->is_custom)
        return inputs->at->fixed;
    kv_dtype given = inputs->count == 0          ? spec->outputs->dtype
                     : first < spec->input_count ? spec->inputs[first].dtype
                                                 : KV_NO_DTYPE;
    return given ? given : kv_op_default_dtype(spec->op);
}

/* The promoted inputs are an op's last two. One without a dtype has the job's as it was given. */
static bool promote(kv_spec *spec, kv_error *error) {
    const kv_tensor_infos *inputs = &spec->op->signature->inputs;
    int first = inputs->count - 2;
    bool mixed = false;
    if (first < 0 || inputs->at[first].dtype != KV_PROMOTED || spec->has_scalar)
        return true;
    for (int k = first; k < spec->input_count; k++)
        mixed |= spec->inputs[k].dtype && spec->inputs[k].dtype != spec->dtype;
    if (!mixed)
        return true;
    kv_spec_resize(spec, inputs->count, spec->output_count);
    kv_tensor_spec *a = &spec->inputs[first], *b = a + 1;
    a->dtype = a->dtype ? a->dtype : spec->dtype;
    b->dtype = b->dtype ? b->dtype : spec->dtype;
    spec->dtype = spec->shape_count == inputs->count
                      ? kv_dtype_promote_operands(a->dtype, a->shape.rank, b->dtype, b->shape.rank)
                      : kv_dtype_promote(a->dtype, b->dtype);
    return spec->dtype || kv_invalid(error, "/inputs", "%s and %s have no common dtype in PyTorch",
                                     kv_dtypes[a->dtype].name, kv_dtypes[b->dtype].name);
}

bool kv_job_dtype_validate(kv_spec *spec, kv_error *error) {
    if (!spec->dtype)
        spec->dtype = implied_dtype(spec);
    if (!promote(spec, error))
        return false;
    return spec->op->dtypes >> spec->dtype & 1 ||
           kv_invalid(error, "/dtype", "%s doesn't take the dtype %s; it takes %s", spec->op->name,
                      kv_dtypes[spec->dtype].name, list_dtypes(spec->op->dtypes).text);
}

static bool refuse_dtype(const kv_spec *spec, int t, unsigned offered, kv_error *error) {
    const char *op = kv_spec_op_name(spec), *job = kv_dtypes[spec->dtype].name;
    const char *name = kv_tensor_info_of(spec, t)->name;
    const char *given = kv_dtypes[spec->tensors[t].dtype].name;
    if (t < spec->input_count)
        kv_invalid(error, "/dtype", "input %d of %s on %s, its %s, is %s, not %s", t, op, job, name,
                   list_dtypes(offered).text, given);
    else
        kv_invalid(error, "/dtype", "%s of %s gives %s%s%s, not %s", op, job,
                   spec->output_count > 1 ? name : "", spec->output_count > 1 ? " in " : "",
                   list_dtypes(offered).text, given);
    return kv_error_within_tensor(spec, t, error);
}

bool kv_tensor_dtypes_validate(kv_spec *spec, kv_error *error) {
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        kv_tensor_spec *tensor = &spec->tensors[t];
        kv_tensor_info info = *kv_tensor_info_of(spec, t);
        info.dtype = info.dtype == KV_PROMOTED && spec->has_scalar ? KV_SAME_DTYPE : info.dtype;
        kv_dtype_choice choice = kv_dtype_choice_of(&info, spec->dtype);
        if (tensor->dtype && !(choice.offered >> tensor->dtype & 1))
            return refuse_dtype(spec, t, choice.offered, error);
        if (!tensor->dtype && info.dtype != KV_STEPS_DTYPE &&
            (t < spec->input_count || !spec->plan))
            tensor->dtype = choice.usual;
    }
    return true;
}
