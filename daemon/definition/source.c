#include "daemon/definition/source.h"

#include "daemon/base/text.h"
#include "daemon/definition/trace/syntax.h"
#include "daemon/ops/axes.h"

#include <stdlib.h>
#include <string.h>

static void destroy(kv_counted *counted) {
    kv_definition *definition = (kv_definition *)counted;
    kv_arena_free(&definition->arena);
    free(definition);
}

kv_definition *kv_definition_new(void) {
    kv_definition *self = kv_allocate(1, sizeof *self);
    self->counted.users = 1;
    self->counted.destroy = destroy;
    self->signature = (kv_signature){{.at = self->inputs}, {.at = self->outputs}, .usual_rank = 1};
    self->op = (kv_op){"custom", .signature = &self->signature,
                       .dtypes = KV_NUMBERS | KV_FLOAT8S | KV_BOOLS, .is_custom = true};
    return self;
}

static bool refuse(kv_error *error, const char *list, int index, const char *member,
                   const char *problem) {
    kv_invalid(error, "", "the definition's %s[%d].%s %s", list, index, member, problem);
    return kv_error_within(error, "/definition/%s/%d/%s", list, index, member);
}

static bool check_tensors(const kv_op *op, const char *list, const kv_tensor_infos *tensors,
                          kv_error *error) {
    for (int i = 0; i < tensors->count; i++) {
        const kv_tensor_info *info = &tensors->at[i];
        if (!kv_is_name(info->name))
            return refuse(error, list, i, "name",
                          "must be letters, digits and underscores, as a step would spell it");
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(tensors->at[earlier].name, info->name) == 0)
                return refuse(error, list, i, "name", "is given twice");
        for (int p = 0; p < kv_op_param_count(op); p++)
            if (strcmp(op->params[p].name, info->name) == 0)
                return refuse(error, list, i, "name", "is a param's name too");
        if (info->shape && !kv_pattern_is_valid(info->shape))
            return refuse(error, list, i, "shape",
                          "must be at most 8 axes, each a short name, a number, or a name times or "
                          "over a number, as in \"rows d*2 64\"");
    }
    return true;
}

static bool is_axis_of(const kv_axes *axes, int first, int end, int axis) {
    for (const kv_pattern *pattern = axes->patterns + first; pattern < axes->patterns + end;
         pattern++)
        for (int i = 0; i < pattern->count; i++)
            if (pattern->items[i].axis == axis)
                return true;
    return false;
}

static bool check_axes(kv_definition *self, kv_error *error) {
    int inputs = self->signature.inputs.count;
    kv_axes axes;
    kv_axes_of(&axes, &self->op);
    if (axes.count == KV_MAX_AXES)
        return kv_invalid(error, "/definition/inputs",
                          "the definition has more than the limit of %d axes", KV_MAX_AXES - 2);
    for (int axis = 1; axis < axes.count; axis++)
        if (axes.params[axis] < 0 && !is_axis_of(&axes, 0, inputs, axis))
            return kv_invalid(error, "/definition/outputs",
                              "the axis %s is in no input's shape; leave the output's shape out, "
                              "and it follows from the steps",
                              axes.names[axis]);
    self->signature.usual_rank = axes.patterns[0].count + axes.patterns[0].has_batch;
    return true;
}

static bool check_range(kv_arena *scratch, const kv_tensor_info *input, int k, kv_error *error) {
    if (input->domain == KV_INDEX && !input->range[0])
        return refuse(error, "inputs", k, "range", "is needed for an index, as in [0,\"vocab\"]");
    for (int end = 0; end < 2; end++)
        if (input->range[end] && !kv_expression_parse(scratch, input->range[end], error))
            return refuse(error, "inputs", k, "range",
                          "must be two numbers, or expressions in the axes and params");
    return true;
}

static bool check_syntax(const kv_definition *self, kv_arena *scratch, kv_error *error) {
    kv_step step;
    for (int k = 0; k < self->signature.inputs.count; k++)
        if (!check_range(scratch, &self->inputs[k], k, error))
            return false;
    for (int i = 0; self->op.steps[i]; i++)
        if (!kv_step_parse(scratch, self->op.steps[i], &step, error)) {
            char problem[sizeof error->detail];
            memcpy(problem, error->detail, sizeof problem);
            kv_invalid(error, "", "steps[%d], %s", i, problem);
            return kv_error_within(error, "/definition/steps/%d", i);
        }
    return true;
}

bool kv_definition_complete(kv_definition *definition, kv_error *error) {
    kv_signature *signature = &definition->signature;
    kv_arena scratch = {0};
    signature->inputs.required = signature->inputs.count;
    signature->outputs.required = signature->outputs.count;
    bool valid = check_tensors(&definition->op, "inputs", &signature->inputs, error) &&
                 check_tensors(&definition->op, "outputs", &signature->outputs, error) &&
                 check_axes(definition, error) && check_syntax(definition, &scratch, error);
    kv_arena_free(&scratch);
    return valid;
}
