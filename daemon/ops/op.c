#include "daemon/ops/op.h"

#include "daemon/base/text.h"
#include "kernels/tensor/bits.h"

#include <strings.h>

bool kv_is_named(const char *name, const char *aliases, const char *wanted) {
    return strcasecmp(name, wanted) == 0 || (aliases && kv_words_contain(aliases, wanted));
}

const char *kv_spec_op_name(const kv_spec *spec) {
    return spec->op->is_custom ? spec->custom_name : spec->op->name;
}

int kv_op_param_count(const kv_op *op) {
    int count = 0;
    while (count < KV_MAX_PARAMS && op->params[count].name)
        count++;
    return count;
}

int kv_op_param_index(const kv_op *op, const char *name) {
    for (int i = 0; i < kv_op_param_count(op); i++)
        if (kv_is_named(op->params[i].name, op->params[i].aliases, name))
            return i;
    return -1;
}

bool kv_param_choose(const kv_param_info *param, const char *word, int64_t *number,
                     kv_error *error) {
    char known[120] = "";
    int count = 0;
    for (; param->words[count]; count++) {
        if (word ? strcasecmp(word, param->words[count]) == 0 : *number == count) {
            *number = count;
            return true;
        }
        kv_text_append(known, sizeof known, "%s%s",
                       count == 0                ? ""
                       : param->words[count + 1] ? ", "
                                                 : " or ",
                       param->words[count]);
    }
    return kv_invalid(error, "", "%s must be %s, or 0 to %d for those", param->name, known,
                      count - 1);
}

kv_dtype kv_op_default_dtype(const kv_op *op) {
    return op->dtypes & 1U << KV_FLOAT32 ? KV_FLOAT32 : (kv_dtype)__builtin_ctz(op->dtypes);
}

const kv_reference *kv_op_reference(const kv_op *op, int output) {
    return op->references[output] ? op->references[output] : op->signature->reference;
}

bool kv_op_takes_scalar(const kv_op *op) {
    return op->signature->broadcasts && op->signature->inputs.count == 2 &&
           !*op->signature->inputs.at[1].shape;
}

bool kv_op_can_alias(const kv_op *op, int k) {
    const kv_signature *signature = op->signature;
    if (op->forward) /* over the first output's gradient */
        return k == op->forward->signature->inputs.required;
    if (!signature->outputs.at->shape)
        return k == 0;
    return k < signature->inputs.count &&
           strcmp(signature->inputs.at[k].shape, signature->outputs.at->shape) == 0;
}

const kv_tensor_info *kv_tensor_info_of(const kv_spec *spec, int t) {
    const kv_signature *signature = spec->op->signature;
    return t < spec->input_count ? &signature->inputs.at[t]
                                 : &signature->outputs.at[t - spec->input_count];
}

kv_dtype kv_tensor_dtype(const kv_spec *spec, int t) {
    kv_dtype given = spec->tensors[t].dtype;
    return given ? given : kv_dtype_choice_of(kv_tensor_info_of(spec, t), spec->dtype).usual;
}

void kv_spec_add_shape(kv_spec *spec, kv_shape shape) {
    int count = ++spec->shape_count;
    if (spec->op->signature->inputs.count > 0)
        kv_spec_resize(spec, (int)kv_max(spec->input_count, count), spec->output_count);
    else
        kv_spec_resize(spec, spec->input_count, (int)kv_max(spec->output_count, 1));
    (spec->op->signature->inputs.count > 0 ? &spec->inputs[count - 1] : spec->outputs)->shape =
        shape;
}

bool kv_dtype_is_chosen(const kv_spec *spec, int t) {
    const kv_tensor_info *info = kv_tensor_info_of(spec, t);
    kv_dtype given = spec->tensors[t].dtype;
    return given &&
           (info->dtype >= KV_STEPS_DTYPE || given != kv_dtype_choice_of(info, spec->dtype).usual);
}
