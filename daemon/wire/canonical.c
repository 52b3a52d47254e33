/* A validated spec as JSON. */
#include "daemon/wire/parts.h"

const char *const kv_plan_names[KV_DEEP_PLAN + 1] = {"", "standard", "deep"};

int kv_listed_inputs(const kv_spec *spec) {
    return spec->input_count - (!spec->plan && spec->has_scalar);
}

static const char *const *const names = kv_job_field_names;

static void write_shapes(kv_writer *out, const kv_spec *spec) {
    kv_begin_list(out, names[KV_JOB_SHAPES]);
    for (int k = 0; k < kv_listed_inputs(spec); k++)
        kv_write_shape(out, NULL, &spec->inputs[k].shape);
    if (spec->input_count == 0)
        kv_write_shape(out, NULL, &spec->outputs->shape);
    kv_end_list(out);
}

static void write_inputs(kv_writer *out, const kv_spec *spec) {
    if (spec->input_count == 0) {
        if (spec->plan && spec->input_class)
            kv_write_text(out, names[KV_JOB_INPUTS], kv_class_names[spec->input_class]);
        return;
    }
    kv_begin_list(out, names[KV_JOB_INPUTS]);
    for (int k = 0; k < kv_listed_inputs(spec); k++) {
        kv_begin_object(out, NULL);
        kv_write_tensor_members(out, spec, k);
        kv_end_object(out);
    }
    kv_end_list(out);
}

static void write_outputs(kv_writer *out, const kv_spec *spec) {
    if (spec->output_count == 1) {
        size_t place = kv_begin_object(out, names[KV_JOB_OUTPUT]);
        kv_write_tensor_members(out, spec, spec->input_count);
        kv_end_or_omit_object(out, place);
        return;
    }
    kv_begin_list(out, names[KV_JOB_OUTPUTS]);
    for (int t = spec->input_count; t < kv_tensor_count(spec); t++) {
        kv_begin_object(out, NULL);
        kv_write_tensor_members(out, spec, t);
        kv_end_object(out);
    }
    kv_end_list(out);
}

void kv_write_param(kv_writer *out, const char *key, const kv_param_info *param, kv_number value) {
    if (param->type == KV_PARAM_BOOLEAN)
        kv_write_flag(out, key, value.integer);
    else if (param->type == KV_PARAM_INTEGER && !value.excess)
        kv_write_integer(out, key, value.integer);
    else
        kv_write_number(out, key, value);
}

/* A plan varies the params that weren't given, so listing those would change it. */
static void write_params(kv_writer *out, const kv_spec *spec) {
    size_t place = kv_begin_object(out, names[KV_JOB_PARAMS]);
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        if (!spec->plan || spec->param_given[i])
            kv_write_param(out, spec->op->params[i].name, &spec->op->params[i], spec->params[i]);
    kv_end_or_omit_object(out, place);
}

static void write_case(kv_writer *out, const kv_spec *spec) {
    kv_write_text(out, names[KV_JOB_OP], kv_spec_op_name(spec));
    kv_write_text(out, names[KV_JOB_DTYPE], kv_dtypes[spec->dtype].name);
    if (spec->op->is_custom && spec->op->steps)
        kv_write_definition(out, names[KV_JOB_DEFINITION],
                            spec->op->forward ? spec->op->forward : spec->op);
    if (spec->op->is_custom && spec->op->forward)
        kv_write_flag(out, names[KV_JOB_BACKWARD], true);
    if (spec->plan)
        kv_write_text(out, names[KV_JOB_PLAN], kv_plan_names[spec->plan]);
    else
        write_shapes(out, spec);
    write_params(out, spec);
    if (spec->has_scalar)
        kv_write_number(out, names[KV_JOB_SCALAR], spec->scalar);
    if (spec->scalar_drawn)
        kv_write_flag(out, names[KV_JOB_SCALAR_DRAWN], true);
    write_inputs(out, spec);
    write_outputs(out, spec);
    kv_write_offer(out, &spec->offer);
}

static void write_bench(kv_writer *out, const kv_spec *spec) {
    kv_begin_object(out, names[KV_JOB_BENCH]);
    kv_write_real(out, "budget_s", spec->bench.budget_s);
    kv_write_text(out, "caches", spec->bench.warm ? "warm" : "cold");
    kv_end_object(out);
    kv_write_known(out, names[KV_JOB_BASELINE], spec->baseline);
}

static void write_settings(kv_writer *out, const kv_spec *spec) {
    kv_write_unsigned(out, names[KV_JOB_SEED], spec->seed);
    kv_write_integer(out, names[KV_JOB_GENERATOR], spec->generator);
    kv_write_tolerance(out, names[KV_JOB_TOLERANCE], &spec->tolerance);
    kv_write_text(out, names[KV_JOB_BACKEND], spec->backend);
    kv_write_integer(out, names[KV_JOB_REPEAT], spec->repeat);
    kv_write_real(out, names[KV_JOB_TIMEOUT], spec->timeout_s);
    kv_write_flag(out, names[KV_JOB_KEEP], spec->keep);
    if (spec->min_coverage > 0)
        kv_write_real(out, names[KV_JOB_MIN_COVERAGE], spec->min_coverage);
    if (spec->bench.wanted)
        write_bench(out, spec);
}

void kv_write_spec(kv_writer *out, const char *key, const kv_spec *spec) {
    kv_begin_object(out, key);
    write_case(out, spec);
    write_settings(out, spec);
    kv_end_object(out);
}

char *kv_request_text(const kv_request *request) {
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_write_json(&out, names[KV_JOB_NAME], request->name);
    write_case(&out, &request->spec);
    write_settings(&out, &request->spec);
    kv_write_json(&out, names[KV_JOB_LABELS], request->labels);
    kv_write_expectation(&out, names[KV_JOB_EXPECT], &request->expect);
    kv_write_json(&out, names[KV_JOB_REASON], request->reason);
    kv_end_object(&out);
    return kv_writer_finish(&out);
}
