#include "daemon/ops/catalogue/backward.h"

#include "daemon/base/text.h"
#include "daemon/ops/elementwise/elementwise.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    kv_op op;
    kv_signature signature;
    kv_tensor_info inputs[KV_MAX_TENSORS], outputs[KV_MAX_INPUTS];
    const char *steps[2];
    char name[KV_NAME_SIZE], meaning[2 * KV_NAME_SIZE], call[320];
} backward_op;

bool kv_has_gradient(const kv_tensor_info *tensor) {
    return !tensor->is_constant && tensor->domain <= KV_POSITIVE &&
           tensor->dtype != KV_BOOL_DTYPE && tensor->dtype != KV_ANY_DTYPE &&
           (!tensor->fixed || KV_FLOATS >> tensor->fixed & 1);
}

static const char *gradient_name(kv_arena *arena, const char *name) {
    char text[KV_NAME_SIZE] = "";
    kv_text_append(text, sizeof text, KV_GRADIENT_PREFIX "%s", name);
    return kv_arena_text(arena, text, strlen(text));
}

/* Steps promote by themselves, and take an elementwise op's domain from its typical inputs. */
static kv_tensor_info as_input(const kv_op *forward, int k) {
    kv_tensor_info input = forward->signature->inputs.at[k];
    kv_real_range typical =
        forward->elementwise ? forward->elementwise->typical[k] : (kv_real_range){0};
    input.dtype = input.dtype == KV_PROMOTED ? KV_SAME_DTYPE : input.dtype;
    input.is_constant |= k == 1 && kv_op_takes_scalar(forward);
    if (typical.low > -1 && typical.high > 1)
        input.domain = KV_POSITIVE;
    if (typical.low == -1 && forward->signature->inputs.count == 1)
        memcpy(input.range, (const char *[]){"-1", "1"}, sizeof input.range);
    return input;
}

static void add_output_gradients(backward_op *self, kv_arena *arena,
                                 const kv_tensor_infos *outputs) {
    for (const kv_tensor_info *output = outputs->at; output < outputs->at + outputs->required;
         output++)
        if (kv_has_gradient(output))
            self->inputs[self->signature.inputs.count++] =
                (kv_tensor_info){gradient_name(arena, output->name), output->shape,
                                 output->dtype == KV_STEPS_DTYPE ? KV_WIDENED : output->dtype,
                                 .fixed = output->fixed, .is_constant = true};
}

/* An input whose batch axes broadcast has a gradient of its own shape, which no pattern gives. */
static void add_input(backward_op *self, kv_arena *arena, const kv_op *forward, int k) {
    kv_tensor_info input = as_input(forward, k);
    bool may_broadcast = forward->signature->inputs.count > 1 && strstr(input.shape, "...");
    self->inputs[self->signature.inputs.count++] = input;
    if (kv_has_gradient(&input))
        self->outputs[self->signature.outputs.count++] =
            (kv_tensor_info){gradient_name(arena, input.name), may_broadcast ? NULL : input.shape,
                             .dtype = KV_STEPS_DTYPE};
}

/* An op with a reference of its own is one step, which calls it. The order among ties is no part of
 * a gradient. */
static void spell_call(backward_op *self, const kv_op *forward) {
    const kv_signature *signature = forward->signature;
    memset(self->op.params, 0, sizeof self->op.params);
    for (int j = 0; j < signature->outputs.required; j++)
        kv_text_append(self->call, sizeof self->call, "%s%s", j ? ", " : "",
                       signature->outputs.at[j].name);
    kv_text_append(self->call, sizeof self->call, " = %s(", forward->name);
    for (int k = 0; k < signature->inputs.count; k++)
        kv_text_append(self->call, sizeof self->call, "%s%s", k ? ", " : "",
                       signature->inputs.at[k].name);
    for (const kv_param_info *param = forward->params;
         param < forward->params + kv_op_param_count(forward); param++)
        if (!kv_words_contain("sorted stable", param->name)) {
            self->op.params[kv_op_param_count(&self->op)] = *param;
            kv_text_append(self->call, sizeof self->call, ", %s=%s", param->name, param->name);
        }
    kv_text_append(self->call, sizeof self->call, ")");
    self->steps[0] = self->call;
    self->op.steps = self->steps;
}

static bool lay_out(backward_op *self, kv_arena *arena, const kv_op *forward, kv_error *error) {
    const kv_signature *given = forward->signature;
    kv_signature *signature = &self->signature;
    *signature = (kv_signature){
        {.at = self->inputs}, {.at = self->outputs}, given->along, .usual_rank = given->usual_rank};
    for (int k = 0; k < given->inputs.required; k++)
        add_input(self, arena, forward, k);
    add_output_gradients(self, arena, &given->outputs);
    signature->inputs.required = signature->inputs.count;
    signature->outputs.required = signature->outputs.count;
    for (int k = given->inputs.required; k < given->inputs.count; k++)
        add_input(self, arena, forward, k);
    if (signature->outputs.required == 0 || signature->inputs.count == given->inputs.count ||
        !(forward->dtypes & KV_FLOATS))
        return kv_invalid(
            error, "/backward",
            "a backward pass needs an op with an input and an output that are floats");
    return (signature->inputs.count <= KV_MAX_INPUTS &&
            signature->outputs.count <= KV_MAX_OUTPUTS) ||
           kv_invalid(error, "/backward",
                      "a backward pass is limited to %d inputs and %d gradients; give some inputs "
                      "\"grad\":false",
                      KV_MAX_INPUTS, KV_MAX_OUTPUTS);
}

const kv_op *kv_backward_new(kv_arena *arena, const kv_op *forward, kv_error *error) {
    backward_op *self = kv_arena_allocate(arena, 1, sizeof *self);
    if (!lay_out(self, arena, forward, error))
        return NULL;
    snprintf(self->name, sizeof self->name, "%s" KV_BACKWARD_SUFFIX, forward->name);
    snprintf(self->meaning, sizeof self->meaning,
             "The gradients of %s's inputs, given those of its outputs", forward->name);
    self->op = (kv_op){self->name,
                       NULL,
                       self->meaning,
                       &self->signature,
                       forward->dtypes & KV_FLOATS,
                       .usual_setting = forward->usual_setting,
                       .check_params = forward->check_params,
                       .check_shapes = forward->steps ? forward->check_shapes : NULL,
                       .steps = forward->steps,
                       .forward = forward,
                       .is_custom = forward->is_custom};
    memcpy(self->op.params, forward->params, sizeof forward->params);
    if (!forward->steps)
        spell_call(self, forward);
    return &self->op;
}

bool kv_is_incoming_gradient(const kv_op *op, int k) {
    return op->forward && k >= op->forward->signature->inputs.required &&
           k < op->signature->inputs.required;
}

int kv_backward_outputs(const kv_op *backward, int inputs) {
    const kv_signature *signature = backward->signature;
    int outputs = signature->outputs.required;
    for (int k = signature->inputs.required; k < inputs; k++)
        outputs += kv_has_gradient(&signature->inputs.at[k]);
    return outputs;
}
