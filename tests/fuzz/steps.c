/* Each line is a step of a definition with small inputs of every kind. */
#include "tests/fuzz/targets.h"

#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/evaluate.h"
#include "daemon/definition/trace/trace.h"
#include "daemon/judge/validate/validate.h"
#include "daemon/wire/document.h"
#include "tests/unit/serial_executor.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_WORK = 4000, MOST_BYTES = 1 << 24 };

static const char job_text[] =
    "{\"op\":\"custom:fuzzed\",\"seed\":1,\"definition\":{\"inputs\":["
    "{\"name\":\"x\",\"shape\":\"m n\"},{\"name\":\"w\",\"shape\":\"n 2\"},"
    "{\"name\":\"t\",\"shape\":\"1 2 m n\"},{\"name\":\"f\",\"shape\":\"2 2 2 2\"},"
    "{\"name\":\"e\",\"shape\":\"z n\"},{\"name\":\"i\",\"shape\":\"m\",\"range\":[0,\"m\"]},"
    "{\"name\":\"b\",\"shape\":\"m n\",\"dtype\":\"bool\"},"
    "{\"name\":\"q\",\"shape\":\"m n\",\"dtype\":\"int8\"}],"
    "\"params\":{\"eps\":1e-5},\"steps\":[],\"outputs\":[\"y\"]},"
    "\"shapes\":[[3,4],[4,2],[1,2,3,4],[2,2,2,2],[0,4],[3],[3,4],[3,4]]}";

static json_t *job_of(const char *bytes, size_t size) {
    static const char *const dtypes[] = {"float32", "bfloat16", "float64", "int32"};
    json_t *job = json_loads(job_text, 0, NULL);
    json_t *steps = json_object_get(json_object_get(job, "definition"), "steps");
    json_object_set_new(job, "dtype", json_string(dtypes[size % 4]));
    for (size_t start = 0, end = 0; start < size; start = ++end) {
        while (end < size && bytes[end] != '\n')
            end++;
        if (!memchr(bytes + start, '\0', end - start))
            json_array_append_new(steps, json_stringn(bytes + start, end - start));
    }
    return job;
}

/* A graph's nodes share one block of memory, so no sanitizer would see a view leave its own. */
static void check_view(const kv_node *node, const kv_strided *view, const kv_node *indexer) {
    int64_t ends[2] = {view->offset, view->offset};
    for (int axis = 0; axis < view->rank; axis++)
        ends[view->strides[axis] > 0] += (view->extents[axis] - 1) * view->strides[axis];
    if (kv_strided_elements(view) == 0 || (indexer && indexer->index_count == 0))
        return;
    if (indexer)
        ends[indexer->index_stride > 0] += (indexer->index_count - 1) * indexer->index_stride;
    kv_fuzz_require(ends[0] >= 0 && ends[1] < kv_strided_elements(&node->shape),
                    "a view stays within its node", kv_strided_format(view).text);
}

static void check_views(const kv_graph *graph) {
    for (const kv_node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        for (int k = 0; k < node->arg_count; k++)
            check_view(&graph->nodes[node->args[k].node], &node->args[k].view,
                       node->kind == KV_TAKE_NODE && k == 0 ? node : NULL);
        if (node->kind == KV_FOLD_NODE)
            check_view(node, &node->place, node->arg_count > 2 ? node : NULL);
    }
}

/* Small whole numbers, some of which are out of range for an index. */
static kv_view make_tensor(const kv_tensor_spec *tensor) {
    size_t size = kv_dtypes[tensor->dtype].size;
    char *storage = kv_allocate(kv_tensor_bytes(tensor) + 1, 1);
    for (int64_t i = 0; i < kv_shape_elements(&tensor->shape); i++)
        kv_number_store(tensor->dtype, kv_number_integer(i * 5 % 7 - 2),
                        storage + (size_t)i * size);
    return kv_tensor_view(tensor, storage);
}

static void check_output(const kv_derived *output) {
    const kv_dtype_traits *traits = &kv_dtypes[output->dtype];
    for (int64_t i = 0; !traits->is_float && i < output->elements; i++) {
        double value = output->values[i];
        kv_fuzz_require(isnan(value) || kv_number_fits(kv_number_real(value), output->dtype),
                        "an integer result fits its dtype", traits->name);
    }
}

static void evaluate(const kv_spec *spec, const kv_graph *graph) {
    kv_operands operands = {.spec = spec};
    kv_precision precision = {KV_BFLOAT16, KV_FLOAT32, spec->tolerance};
    kv_evaluation evaluation;
    for (int t = 0; t < kv_tensor_count(spec); t++)
        operands.tensors[t] = make_tensor(&spec->tensors[t]);
    kv_fuzz_require(kv_evaluate(&evaluation, graph, &operands, &precision, serial_executor()),
                    "a valid case has its limits", "");
    check_output(evaluation.outputs);
    kv_evaluation_free(&evaluation);
    for (int t = 0; t < kv_tensor_count(spec); t++)
        free(operands.tensors[t].storage);
}

static void check_case(const kv_spec *spec) {
    kv_graph graph;
    kv_error error;
    kv_fuzz_require(kv_trace(&graph, spec, NULL, &error), "a valid case traces", error.detail);
    check_views(&graph);
    if (kv_evaluation_bytes(&graph, spec) <= MOST_BYTES && kv_graph_work(&graph) <= MOST_WORK)
        evaluate(spec, &graph);
    kv_graph_free(&graph);
}

void kv_fuzz_steps(const char *bytes, size_t size) {
    kv_error error;
    kv_request request = {0};
    json_t *job = job_of(bytes, size);
    if (kv_request_read(job, &request, &error) && kv_spec_validate(&request.spec, &error))
        check_case(&request.spec);
    else
        kv_fuzz_check_refusal(&error);
    kv_request_free(&request);
    json_decref(job);
}
