#include "clients/cli/file_job.h"

#include "clients/cli/json.h"
#include "clients/cli/process.h"
#include "clients/cli/spec.h"
#include "daemon/base/memory.h"

#include <stdlib.h>
#include <strings.h>

/* An output's entry is its golden file, or else what the kernel wrote, whichever has a header. */
typedef struct {
    kv_tensor_file *inputs, *outputs;
    size_t input_count, output_count;
} headers;

static void open_or_die(kv_tensor_file *file, const json_t *source) {
    kv_error error;
    if (!kv_tensor_file_open(file, json_string_value(source), &error))
        kv_die("%s: %s", json_string_value(source), error.detail);
}

static void read_output(kv_tensor_file *file, const json_t *golden, const json_t *output) {
    kv_tensor_file written;
    kv_error ignored;
    if (golden)
        open_or_die(file, golden);
    if (!output || file->dtype)
        return;
    if (kv_tensor_file_open(&written, json_string_value(output), &ignored) &&
        (!file->format || written.dtype))
        *file = written;
    else if (!golden)
        snprintf(file->path, sizeof file->path, "%s", json_string_value(output));
}

static headers read_headers(const json_t *files) {
    const json_t *goldens = kv_at(files, "golden"), *outputs = kv_at(files, "output");
    headers all = {.input_count = json_array_size(kv_at(files, "input")),
                   .output_count = json_array_size(outputs ? outputs : goldens)};
    if (goldens && json_array_size(goldens) != all.output_count)
        kv_die("there are %zu golden files for %zu outputs; give one for each",
               json_array_size(goldens), all.output_count);
    all.inputs = kv_allocate(all.input_count + all.output_count + 1, sizeof *all.inputs);
    all.outputs = all.inputs + all.input_count;
    for (size_t k = 0; k < all.input_count; k++)
        open_or_die(&all.inputs[k], json_array_get(kv_at(files, "input"), k));
    for (size_t j = 0; j < all.output_count; j++)
        read_output(&all.outputs[j], json_array_get(goldens, j), json_array_get(outputs, j));
    return all;
}

/* Conditions and indices seldom have the job's dtype, and what a definition fixes says nothing. */
static int weight_of(const json_t *spec, size_t k, kv_dtype dtype) {
    const json_t *declared = json_array_get(kv_at(spec, "definition.inputs"), k);
    if (!dtype || kv_at(declared, "dtype"))
        return dtype != KV_NO_DTYPE;
    return 2 + (dtype != KV_BOOL) + kv_dtypes[dtype].is_float;
}

static kv_dtype implied_dtype(const json_t *spec, const kv_tensor_file *files, size_t count) {
    kv_dtype dtype = KV_NO_DTYPE;
    int greatest = 0;
    for (size_t k = 0; k < count; k++) {
        if (files[k].format && !files[k].dtype)
            return KV_NO_DTYPE;
        if (weight_of(spec, k, files[k].dtype) > greatest)
            greatest = weight_of(spec, k, dtype = files[k].dtype);
    }
    return dtype;
}

static kv_dtype settle_dtype(json_t *spec, const kv_tensor_file *files, size_t count) {
    if (!kv_at(spec, "dtype") && implied_dtype(spec, files, count))
        json_object_set_new(spec, "dtype",
                            json_string(kv_dtypes[implied_dtype(spec, files, count)].name));
    if (!kv_at(spec, "dtype"))
        kv_die("the files don't say what their elements are, so --dtype must, or a suite's "
               "\"dtype\"");
    if (!json_is_string(kv_at(spec, "dtype")))
        kv_die("files have one dtype, so \"dtype\" must be a single name");
    return kv_dtype_find(kv_text_at(spec, "dtype"));
}

/* The floats that NumPy lacks are often saved as integers of their size. */
static bool could_hold(const kv_tensor_file *file, kv_dtype dtype) {
    bool numpy_lacks = dtype == KV_BFLOAT16 || KV_FLOAT8S >> dtype & 1;
    return !file->dtype || file->dtype == dtype ||
           (numpy_lacks && KV_INTEGERS >> file->dtype & 1 &&
            file->item_size == kv_dtypes[dtype].size);
}

static void imply_dtype(json_t *tensor, kv_dtype dtype) {
    if (dtype && !kv_at(tensor, "dtype"))
        json_object_set_new(tensor, "dtype", json_string(kv_dtypes[dtype].name));
}

/* A dtype that no file could hold is a mistake, which their uploads will name. */
static void describe_inputs(json_t *spec, const headers *all, kv_dtype dtype) {
    bool is_held = false;
    for (size_t k = 0; k < all->input_count; k++)
        is_held |= could_hold(&all->inputs[k], dtype);
    for (size_t k = 0; k < all->input_count; k++) {
        json_object_set_new(kv_spec_input(spec, k), "upload", json_true());
        if (is_held && !could_hold(&all->inputs[k], dtype))
            imply_dtype(kv_spec_input(spec, k), all->inputs[k].dtype);
    }
}

static void describe_outputs(json_t *spec, const headers *all, kv_dtype dtype) {
    bool is_cast = strcasecmp(kv_text_at(spec, "op"), "cast") == 0;
    for (size_t j = 0; j < all->output_count; j++) {
        json_t *output = kv_spec_output(spec, j);
        const kv_tensor_file *file = &all->outputs[j];
        if (is_cast || (all->input_count > 0 && (file->dtype == dtype || !could_hold(file, dtype))))
            imply_dtype(output, file->dtype);
    }
}

bool kv_is_one_element(const json_t *spec, size_t k, const kv_tensor_file *file) {
    const json_t *input = json_array_get(kv_at(spec, "inputs"), k);
    kv_dtype dtype = kv_dtype_find(kv_text_at(kv_at(input, "dtype") ? input : spec, "dtype"));
    return file->format ? kv_shape_elements(&file->shape) == 1
                        : dtype && file->bytes == kv_dtypes[dtype].size;
}

/* A file of one element is a scalar only beside a longer one. */
static bool is_scalar(const json_t *spec, const headers *all, size_t k) {
    bool has_longer = false;
    for (size_t other = 0; other < all->input_count; other++)
        has_longer |= !kv_is_one_element(spec, other, &all->inputs[other]);
    return has_longer && kv_is_one_element(spec, k, &all->inputs[k]);
}

/* Whether the op wants input k 0-d, as pow_scalar does its exponent. */
static bool has_no_axes(const json_t *spec, size_t k, kv_server *server) {
    bool is_listed = !kv_at(spec, "definition") && json_is_string(kv_at(spec, "op"));
    json_t *op = is_listed ? kv_describe_op(server, kv_text_at(spec, "op")) : NULL;
    const json_t *inputs = op ? kv_at(op, "signature.inputs") : kv_at(spec, "definition.inputs");
    bool has_none = json_array_get(inputs, k) && kv_text_is(json_array_get(inputs, k), "shape", "");
    json_decref(op);
    return has_none;
}

static json_t *shape_in_header(const kv_tensor_file *file) {
    if (!file->format)
        kv_die("%s has no header to give its shape, so --shape must, or a suite's \"shape\"",
               file->path);
    return kv_parse_shape(kv_shape_format(&file->shape).text);
}

/* The one shape that is given for all inputs, or NULL. */
static json_t *shared_shape(const json_t *spec) {
    json_t *given = kv_at(spec, kv_at(spec, "shapes") ? "shapes" : "shape");
    if (!json_is_array(json_array_get(given, 0)))
        return given;
    return json_array_size(given) == 1 ? json_array_get(given, 0) : NULL;
}

static void set_input_shapes(json_t *spec, const headers *all, kv_server *server) {
    bool is_given = kv_at(spec, "shapes") || kv_at(spec, "shape"), has_scalar = false;
    json_t *shared = shared_shape(spec), *shapes = json_array();
    for (size_t k = 0; k < all->input_count && (shared || !is_given); k++) {
        const kv_tensor_file *file = &all->inputs[k];
        bool scalar =
            is_scalar(spec, all, k) && (shared || !file->format || has_no_axes(spec, k, server));
        has_scalar |= scalar;
        json_array_append_new(shapes, scalar                  ? json_array()
                                      : json_is_array(shared) ? json_incref(shared)
                                      : shared                ? json_pack("[O]", shared)
                                                              : shape_in_header(file));
    }
    if (has_scalar || !is_given) {
        json_object_del(spec, "shape");
        json_object_set(spec, "shapes", shapes);
    }
    json_decref(shapes);
}

void kv_describe_files(json_t *spec, const json_t *files, kv_server *server) {
    headers all = read_headers(files);
    if (kv_needs_golden(spec))
        all.input_count = 0; /* only its command reads them */
    kv_dtype dtype = all.input_count ? settle_dtype(spec, all.inputs, all.input_count)
                                     : settle_dtype(spec, all.outputs, 1);
    describe_inputs(spec, &all, dtype);
    describe_outputs(spec, &all, dtype);
    if (all.input_count)
        set_input_shapes(spec, &all, server);
    else if (!kv_at(spec, "shapes") && !kv_at(spec, "shape"))
        json_object_set_new(spec, "shapes", json_pack("[o]", shape_in_header(all.outputs)));
    free(all.inputs);
}
