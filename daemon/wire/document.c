#include "daemon/wire/document.h"

#include "daemon/wire/parts.h"

#include <math.h>
#include <string.h>

static json_t *layout_json(const kv_tensor_spec *tensor) {
    const kv_layout *layout = &tensor->layout;
    return json_pack("{ss so so so so}", "dtype", kv_dtypes[tensor->dtype].name, "shape",
                     kv_json_shape(&layout->shape), "strides",
                     kv_json_integers(layout->strides, layout->shape.rank), "offset",
                     kv_json_unsigned((uint64_t)layout->offset), "bytes",
                     kv_json_unsigned(kv_tensor_bytes(tensor)));
}

json_t *kv_tensors_json(const kv_spec *spec) {
    json_t *inputs = json_array();
    for (int k = 0; k < spec->input_count; k++)
        json_array_append_new(inputs, layout_json(&spec->inputs[k]));
    return json_pack("{so so}", "inputs", inputs, "output", layout_json(&spec->output));
}

json_t *kv_probe_json(int number, const char *purpose, const kv_spec *spec) {
    return json_pack("{si ss so so}", "probe", number, "purpose", purpose, "spec",
                     kv_spec_json(spec), "tensors", kv_tensors_json(spec));
}

static void set_known(json_t *json, const char *name, const char *text) {
    if (text && *text)
        kv_json_set(json, name, kv_json_text(text));
}

static json_t *environment_json(const kv_environment *environment, const kv_result *result) {
    json_t *json = json_object();
    set_known(json, "host", environment->host);
    set_known(json, "target", environment->target);
    set_known(json, "cpu", environment->cpu);
    if (result) {
        set_known(json, "isa", result->isa);
        set_known(json, "backend_hash", result->backend_hash);
        set_known(json, "device", result->device);
    }
    set_known(json, "version", environment->version);
    return json;
}

static void describe_outcome(json_t *json, const kv_job_facts *job) {
    const kv_result *result = job->result;
    bool judged = result && result->verdict;
    kv_json_set(json, "verdict",
                judged ? json_string(kv_verdict_names[result->verdict]) : json_null());
    const char *counts_as = judged ? kv_counts_as(&job->request->expect, result) : NULL;
    if (judged && strcmp(counts_as, kv_verdict_names[result->verdict]) != 0)
        kv_json_set(json, "counts_as", json_string(counts_as));
    if (strcmp(job->state, "running") == 0)
        kv_json_set(json, "progress", kv_json_real(floor(job->progress * 1e4) / 1e4));
    kv_json_set(json, "summary", judged ? kv_json_text(result->summary) : json_null());
}

json_t *kv_job_json(const kv_job_facts *job) {
    const kv_spec *spec = &job->request->spec;
    json_t *json = json_pack("{ss ss}", "id", job->id, "state", job->state);
    describe_outcome(json, job);
    kv_json_set(json, "case", json_string(kv_case_of(spec).text));
    set_known(json, "run", job->request->run);
    kv_json_set(json, "spec", kv_request_json(job->request));
    if (!spec->plan && strcmp(job->state, "awaiting_upload") == 0)
        kv_json_set(json, "tensors", kv_tensors_json(spec));
    if (job->result && job->result->verdict)
        kv_result_describe(json, spec, job->result);
    kv_json_set(json, "env", environment_json(job->environment, job->result));
    kv_json_set(json, "created_at", kv_json_time(job->created_ms));
    kv_json_set(json, "finished_at", kv_json_time(job->finished_ms));
    return json;
}

static json_t *words_json(const char *words) {
    json_t *list = json_array();
    while (words && *words) {
        size_t length = strcspn(words, " ");
        json_array_append_new(list, json_stringn(words, length));
        words += length + (words[length] == ' ');
    }
    return list;
}

static json_t *params_json(const kv_op *op) {
    static const char *const types[] = {
        [KV_PARAM_REAL] = "real", [KV_PARAM_INTEGER] = "integer", [KV_PARAM_BOOLEAN] = "boolean"};
    json_t *params = json_object();
    for (int i = 0; i < kv_op_param_count(op); i++) {
        const kv_param_info *param = &op->params[i];
        kv_json_set(params, param->name,
                    json_pack("{ss so so ss*}", "type", types[param->type], "default",
                              kv_param_json(param, kv_number_real(param->default_value)), "aliases",
                              words_json(param->aliases), "meaning", param->meaning));
    }
    return params;
}

static void describe_dtypes(json_t *json, const kv_op *op) {
    json_t *dtypes = json_array(), *outputs = json_object(), *tolerances = json_object();
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++) {
        if (!(op->dtypes >> dtype & 1))
            continue;
        kv_dtype output = kv_op_output_dtype(op, dtype);
        kv_limits limits = kv_op_limits(op, output, &(kv_tolerance){0}, 1);
        json_array_append_new(dtypes, json_string(kv_dtypes[dtype].name));
        kv_json_set(outputs, kv_dtypes[dtype].name, json_string(kv_dtypes[output].name));
        kv_json_set(tolerances, kv_dtypes[dtype].name, kv_limits_json(&limits));
    }
    kv_json_set(json, "dtypes", dtypes);
    kv_json_set(json, "output_dtypes", outputs);
    kv_json_set(json, "tolerance", tolerances);
}

static json_t *op_json(const kv_op *op) {
    static const char *const kinds[] = {
        [KV_ELEMENTWISE] = "elementwise", [KV_ROW_OP] = "rows", [KV_SAMPLER] = "sampler"};
    json_t *json = json_pack("{ss so ss ss ss si si so}", "name", op->name, "aliases",
                             words_json(op->aliases), "family", kv_op_family(op), "kind",
                             kinds[op->kind], "meaning", op->meaning, "inputs", op->input_count,
                             "optional_inputs", op->optional_inputs, "params", params_json(op));
    describe_dtypes(json, op);
    set_known(json, "tolerance_note", op->tolerance_note);
    set_known(json, "alternatives", op->alternatives_note);
    return json;
}

json_t *kv_ops_json(void) {
    json_t *items = json_array();
    for (size_t i = 0; kv_op_at(i); i++)
        json_array_append_new(items, op_json(kv_op_at(i)));
    return json_pack("{so}", "items", items);
}

json_t *kv_op_json(const char *name, kv_error *error) {
    const kv_op *op = kv_op_find(name);
    if (op && op->kind != KV_CUSTOM)
        return op_json(op);
    kv_fail(error, KV_NOT_FOUND, "the catalogue has no op \"%.96s\"; did you mean \"%s\"?", name,
            kv_suggest_op(name).nearest);
    return NULL;
}
