/* A validated spec as JSON. */
#include "daemon/wire/parts.h"

const char *const kv_plan_names[KV_DEEP_PLAN + 1] = {"", "standard", "deep"};

int kv_listed_inputs(const kv_spec *spec) {
    return spec->input_count - (!spec->plan && spec->has_scalar);
}

static json_t *shapes_json(const kv_spec *spec) {
    json_t *shapes = json_array();
    for (int k = 0; k < kv_listed_inputs(spec); k++)
        json_array_append_new(shapes, kv_json_shape(&spec->inputs[k].shape));
    if (spec->input_count == 0)
        json_array_append_new(shapes, kv_json_shape(&spec->output.shape));
    return shapes;
}

static json_t *inputs_json(const kv_spec *spec) {
    if (spec->input_count == 0)
        return spec->plan && spec->input_class ? json_string(kv_class_names[spec->input_class])
                                               : NULL;
    json_t *inputs = json_array();
    for (int k = 0; k < kv_listed_inputs(spec); k++)
        json_array_append_new(inputs, kv_tensor_json(&spec->inputs[k], spec->dtype));
    return inputs;
}

static json_t *unless_empty(json_t *object) {
    if (json_object_size(object) > 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *output_json(const kv_spec *spec) {
    kv_dtype implied = spec->op->gives == KV_GIVES_CHOSEN ? KV_NO_DTYPE : spec->dtype;
    return unless_empty(kv_tensor_json(&spec->output, implied));
}

json_t *kv_param_json(const kv_param_info *param, kv_number value) {
    if (param->type == KV_PARAM_BOOLEAN)
        return json_boolean(value.integer);
    return kv_json_number(param->type == KV_PARAM_INTEGER ? kv_number_integer(value.integer)
                                                          : value);
}

/* A plan varies the params that weren't given, so listing those would change it. */
static json_t *params_json(const kv_spec *spec) {
    json_t *params = json_object();
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        if (!spec->plan || spec->param_given[i])
            kv_json_set(params, spec->op->params[i].name,
                        kv_param_json(&spec->op->params[i], spec->params[i]));
    return unless_empty(params);
}

static void set(json_t *json, kv_job_field field, json_t *value) {
    kv_json_set(json, kv_job_field_names[field], value);
}

json_t *kv_spec_json(const kv_spec *spec) {
    json_t *json = json_object();
    set(json, KV_JOB_OP, json_string(kv_spec_op_name(spec)));
    set(json, KV_JOB_DTYPE, json_string(kv_dtypes[spec->dtype].name));
    if (spec->plan)
        set(json, KV_JOB_PLAN, json_string(kv_plan_names[spec->plan]));
    else
        set(json, KV_JOB_SHAPES, shapes_json(spec));
    set(json, KV_JOB_PARAMS, params_json(spec));
    set(json, KV_JOB_SCALAR, spec->has_scalar ? kv_json_number(spec->scalar) : NULL);
    set(json, KV_JOB_SCALAR_DRAWN, spec->scalar_drawn ? json_true() : NULL);
    set(json, KV_JOB_INPUTS, inputs_json(spec));
    set(json, KV_JOB_OUTPUT, output_json(spec));
    set(json, KV_JOB_SEED, kv_json_unsigned(spec->seed));
    set(json, KV_JOB_GENERATOR, json_integer(spec->generator));
    set(json, KV_JOB_TOLERANCE, kv_tolerance_json(&spec->tolerance));
    set(json, KV_JOB_BACKEND, json_string(spec->backend));
    set(json, KV_JOB_REPEAT, json_integer(spec->repeat));
    set(json, KV_JOB_TIMEOUT, kv_json_real(spec->timeout_s));
    set(json, KV_JOB_KEEP, json_boolean(spec->keep));
    return json;
}

json_t *kv_request_json(const kv_request *request) {
    json_t *json = kv_spec_json(&request->spec);
    /* Copies, as two threads may describe one job and json_incref reads its count unguarded. */
    set(json, KV_JOB_LABELS, json_deep_copy(request->labels));
    set(json, KV_JOB_EXPECT, kv_expectation_json(&request->expect));
    set(json, KV_JOB_REASON, json_deep_copy(request->reason));
    return json;
}
