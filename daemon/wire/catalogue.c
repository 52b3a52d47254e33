#include "daemon/wire/catalogue.h"

#include "daemon/base/memory.h"
#include "daemon/ops/axes.h"
#include "daemon/ops/limits.h"
#include "daemon/ops/quantised/quantised.h"
#include "daemon/wire/parts.h"

#include <stdlib.h>
#include <string.h>

static void write_aliases(kv_writer *out, const char *words) {
    char *copy = kv_duplicate(words ? words : ""), *rest = copy;
    kv_begin_list(out, "aliases");
    while (rest)
        kv_write_known(out, NULL, strsep(&rest, " "));
    kv_end_list(out);
    free(copy);
}

static void write_params(kv_writer *out, const kv_op *op) {
    static const char *const types[] = {
        [KV_PARAM_REAL] = "real", [KV_PARAM_INTEGER] = "integer", [KV_PARAM_BOOLEAN] = "boolean"};
    kv_begin_object(out, "params");
    for (int i = 0; i < kv_op_param_count(op); i++) {
        const kv_param_info *param = &op->params[i];
        kv_begin_object(out, param->name);
        kv_write_text(out, "type", types[param->type]);
        kv_write_param(out, "default", param, kv_number_real(param->default_value));
        write_aliases(out, param->aliases);
        kv_write_known(out, "meaning", param->meaning);
        kv_end_object(out);
    }
    kv_end_object(out);
}

static kv_dtype usual_output(const kv_op *op, kv_dtype dtype) {
    return kv_dtype_choice_of(op->signature->outputs.at, dtype).usual;
}

static void write_name(kv_writer *out, const kv_op *op, kv_dtype dtype) {
    (void)op;
    kv_write_text(out, NULL, kv_dtypes[dtype].name);
}

static void write_output_dtype(kv_writer *out, const kv_op *op, kv_dtype dtype) {
    kv_write_text(out, kv_dtypes[dtype].name, kv_dtypes[usual_output(op, dtype)].name);
}

static void write_default_limits(kv_writer *out, const kv_op *op, kv_dtype dtype) {
    kv_limits limits = kv_op_limits(op, 0, usual_output(op, dtype), &(kv_tolerance){0}, 1);
    kv_write_limits(out, kv_dtypes[dtype].name, &limits);
}

static void for_each_dtype(kv_writer *out, const kv_op *op,
                           void (*write)(kv_writer *, const kv_op *, kv_dtype)) {
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (op->dtypes >> dtype & 1)
            write(out, op, dtype);
}

static void write_dtypes(kv_writer *out, const kv_op *op) {
    kv_begin_list(out, "dtypes");
    for_each_dtype(out, op, write_name);
    kv_end_list(out);
    kv_begin_object(out, "output_dtypes");
    for_each_dtype(out, op, write_output_dtype);
    kv_end_object(out);
    kv_begin_object(out, "tolerance");
    for_each_dtype(out, op, write_default_limits);
    kv_end_object(out);
}

/* By the job's dtype, the usual one first. Where that is all there is, the job's is left out. */
static void write_tensor_dtypes(kv_writer *out, const kv_op *op, const kv_tensor_info *info) {
    kv_dtype_rule rule = info->dtype;
    size_t place = kv_begin_object(out, "dtypes");
    for (kv_dtype job = KV_FLOAT64; job < KV_DTYPE_END; job++) {
        kv_dtype_choice choice = kv_dtype_choice_of(info, job);
        if (!(op->dtypes >> job & 1) || choice.offered == 1U << job || rule == KV_PROMOTED ||
            rule == KV_ANY_DTYPE)
            continue;
        kv_begin_list(out, kv_dtypes[job].name);
        write_name(out, op, choice.usual);
        for (kv_dtype other = KV_FLOAT64; other < KV_DTYPE_END; other++)
            if (other != choice.usual && choice.offered >> other & 1)
                write_name(out, op, other);
        kv_end_list(out);
    }
    kv_end_or_omit_object(out, place);
}

static void write_tensors(kv_writer *out, const char *key, const kv_op *op,
                          const kv_tensor_infos *tensors) {
    kv_begin_list(out, key);
    for (int i = 0; i < tensors->count; i++) {
        const kv_tensor_info *info = &tensors->at[i];
        kv_begin_object(out, NULL);
        kv_write_text(out, "name", info->name);
        kv_write_text(out, "shape", info->shape);
        kv_write_text(out, "domain", kv_domain_names[info->domain]);
        kv_write_flag(out, "optional", i >= tensors->required);
        kv_write_text(out, "dtype",
                      info->dtype == KV_PROMOTED    ? "promoted"
                      : info->dtype == KV_ANY_DTYPE ? "any"
                      : info->dtype                 ? "listed"
                                                    : "job");
        write_tensor_dtypes(out, op, info);
        kv_end_object(out);
    }
    kv_end_list(out);
}

static void write_signature(kv_writer *out, const kv_op *op) {
    kv_axes axes;
    kv_axes_of(&axes, op);
    kv_begin_object(out, "signature");
    write_tensors(out, "inputs", op, &op->signature->inputs);
    write_tensors(out, "outputs", op, &op->signature->outputs);
    kv_begin_list(out, "axes");
    for (int axis = !axes.has_batch; axis < axes.count; axis++)
        kv_write_text(out, NULL, axes.names[axis]);
    kv_end_list(out);
    kv_write_known(out, "along", op->signature->along);
    kv_end_object(out);
}

/* Its own, and then all in which the same thing is offered. */
static void write_formats(kv_writer *out, const kv_op *op) {
    kv_write_text(out, "format", kv_format_of(op)->name);
    kv_begin_list(out, "formats");
    for (const kv_quantised_format *format = kv_formats; format->name; format++)
        kv_write_text(out, NULL, format->name);
    kv_end_list(out);
}

static void write_op(kv_writer *out, const kv_op *op) {
    const kv_tensor_infos *inputs = &op->signature->inputs;
    kv_begin_object(out, NULL);
    kv_write_text(out, "name", op->name);
    write_aliases(out, op->aliases);
    kv_write_text(out, "family", kv_op_family(op));
    kv_write_text(out, "kind",
                  op->sampler       ? "sampler"
                  : op->elementwise ? "elementwise"
                  : op->steps       ? "defined"
                                    : "rows");
    kv_write_text(out, "meaning", op->meaning);
    kv_write_integer(out, "inputs", inputs->required);
    kv_write_integer(out, "optional_inputs", inputs->count - inputs->required);
    write_signature(out, op);
    write_params(out, op);
    if (kv_format_of(op))
        write_formats(out, op);
    write_dtypes(out, op);
    kv_write_known(out, "backward", kv_op_backward(op) ? kv_op_backward(op)->name : NULL);
    if (op->steps) {
        kv_begin_list(out, "steps");
        for (const char *const *step = op->steps; *step; step++)
            kv_write_text(out, NULL, *step);
        kv_end_list(out);
    }
    kv_write_known(out, "tolerance_note", op->tolerance_note);
    kv_write_known(out, "alternatives", op->alternatives_note);
    kv_end_object(out);
}

char *kv_catalogue_text(void) {
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_begin_list(&out, "items");
    for (size_t i = 0; kv_op_at(i); i++)
        write_op(&out, kv_op_at(i));
    kv_end_list(&out);
    kv_end_object(&out);
    return kv_writer_finish(&out);
}

char *kv_op_text(const char *name, kv_error *error) {
    const kv_op *op = kv_op_find(name);
    if (!op || op->is_custom) {
        kv_suggestion suggestion = kv_suggest_op(name);
        kv_fail(error, KV_NOT_FOUND, "the catalogue has no op \"%.96s\"%s", name,
                kv_suggestion_hint(&suggestion).text);
        return NULL;
    }
    kv_writer out = {0};
    write_op(&out, op);
    return kv_writer_finish(&out);
}
