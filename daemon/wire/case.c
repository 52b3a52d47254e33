/* The case hash. History depends on it, so no case's hash may ever change: it is built from names
 * and values, never from an enum's numbers or the catalogue's order. */
#include "daemon/wire/parts.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static uint64_t add_text(uint64_t hash, const char *text) {
    return XXH64(text, strlen(text), hash);
}

static uint64_t add_word(uint64_t hash, uint64_t word) {
    uint64_t little_endian = htole64(word);
    return XXH64(&little_endian, sizeof little_endian, hash);
}

static uint64_t add_list(uint64_t hash, const int64_t *words, int count) {
    hash = add_word(hash, (uint64_t)count);
    for (int i = 0; i < count; i++)
        hash = add_word(hash, (uint64_t)words[i]);
    return hash;
}

/* 2, 2.0 and "2" are one number, and so are all NaNs; -0.0 isn't 0. */
static uint64_t add_number(uint64_t hash, kv_number number, kv_dtype dtype) {
    if (isnan(number.real))
        return add_text(hash, "nan");
    if (kv_number_fits(number, KV_INT64) && !(number.real == 0 && signbit(number.real)))
        return add_word(add_text(hash, "integer"), (uint64_t)number.integer);
    if (dtype == KV_UINT64 && number.excess && kv_number_fits(number, dtype))
        return add_word(add_text(hash, "unsigned"), (uint64_t)kv_number_widened(number));
    uint64_t bits;
    memcpy(&bits, &number.real, sizeof bits);
    return add_word(add_text(hash, "real"), bits);
}

static uint64_t add_fill(uint64_t hash, const kv_tensor_spec *tensor, kv_dtype dtype) {
    hash = add_text(hash, kv_fill_names[tensor->fill]);
    switch (tensor->fill) {
    case KV_FILL_NONE:
    case KV_FILL_UPLOAD:
        return hash;
    case KV_FILL_CLASS:
        return add_text(hash, kv_class_names[tensor->input_class]);
    case KV_FILL_VALUES:
    case KV_FILL_BITS:
        for (int64_t i = 0; i < tensor->value_count; i++)
            hash = add_number(hash, tensor->values[i], dtype);
        return hash;
    default:
        return add_number(add_number(hash, tensor->range[0], dtype), tensor->range[1], dtype);
    }
}

/* The layout that it comes to, however it was spelled. */
static uint64_t add_layout(uint64_t hash, const kv_layout *layout) {
    hash = add_list(hash, layout->shape.extents, layout->shape.rank);
    hash = add_list(hash, layout->strides, layout->shape.rank);
    return add_word(add_word(hash, (uint64_t)layout->offset), (uint64_t)layout->storage);
}

/* A plan's first output has its dtype hashed with the plan. */
static uint64_t add_tensor(uint64_t hash, const kv_spec *spec, int t) {
    const kv_tensor_spec *tensor = &spec->tensors[t];
    hash = add_fill(hash, tensor, spec->dtype);
    if (!spec->plan || (t != spec->input_count && kv_dtype_is_chosen(spec, t)))
        hash = add_text(hash, kv_dtypes[tensor->dtype].name);
    if (tensor->in_place)
        hash = add_word(add_text(hash, "alias"), (uint64_t)tensor->alias);
    return spec->plan ? hash : add_layout(hash, &tensor->layout);
}

/* A sum, which doesn't depend on their order. A single case leaves defaults out, so that an op can
 * gain a param. To a plan a default that was given matters, as it stops that param varying. */
static uint64_t hash_params(const kv_spec *spec) {
    uint64_t sum = 0;
    for (int i = 0; i < kv_op_param_count(spec->op); i++) {
        const kv_param_info *param = &spec->op->params[i];
        if (spec->plan ? spec->param_given[i] : spec->params[i].real != param->default_value)
            sum += add_number(add_text(0, param->name), spec->params[i], spec->dtype);
    }
    return sum;
}

/* An offer that limits nothing adds nothing. */
static uint64_t add_offer(uint64_t hash, const kv_offer *offer) {
    for (const kv_bound *bound = offer->bounds; bound && bound < offer->bounds + offer->bound_count;
         bound++) {
        int64_t rules[] = {bound->min, bound->max, bound->multiple_of, bound->power_of_two};
        hash = add_list(add_list(add_text(hash, bound->axis), rules, 4), bound->one_of,
                        bound->choice_count);
    }
    hash = offer->layouts ? add_text(hash, kv_layouts_names[offer->layouts]) : hash;
    hash = offer->ranks ? add_word(add_text(hash, "rank"), offer->ranks) : hash;
    return offer->in_place ? add_text(hash, "in_place") : hash;
}

/* Spacing and comments don't count. */
static uint64_t add_expression(uint64_t hash, const char *text) {
    for (; text && *text; text += *text == '#' ? strcspn(text, "\n") : 1)
        hash = isspace((unsigned char)*text) || *text == '#' ? hash
                                                             : add_word(hash, (unsigned char)*text);
    return add_text(hash, ";");
}

static uint64_t add_declared(uint64_t hash, const kv_tensor_infos *tensors) {
    for (const kv_tensor_info *info = tensors->at; info < tensors->at + tensors->count; info++) {
        hash = add_text(add_text(hash, info->name), info->shape ? info->shape : "?");
        hash = add_text(add_text(hash, info->fixed ? kv_dtypes[info->fixed].name : ""),
                        kv_domain_names[info->domain]);
        for (int i = 0; i < 2; i++)
            hash = add_number(add_expression(hash, info->range[i]), kv_number_real(info->normal[i]),
                              KV_FLOAT64);
    }
    return add_word(hash, (uint64_t)tensors->count);
}

static uint64_t add_definition(uint64_t hash, const kv_op *op) {
    uint64_t defaults = 0;
    for (int i = 0; i < kv_op_param_count(op); i++)
        defaults += add_number(add_text(0, op->params[i].name),
                               kv_number_real(op->params[i].default_value), KV_FLOAT64);
    for (const char *const *step = op->steps; *step; step++)
        hash = add_expression(hash, *step);
    return add_declared(add_declared(add_word(hash, defaults), &op->signature->inputs),
                        &op->signature->outputs);
}

static uint64_t add_plan(uint64_t hash, const kv_spec *spec) {
    hash = add_text(hash, kv_plan_names[spec->plan]);
    hash = add_text(hash, kv_class_names[spec->input_class]);
    bool chosen = kv_dtype_is_chosen(spec, spec->input_count);
    return add_offer(add_text(hash, chosen ? kv_dtypes[spec->outputs->dtype].name : ""),
                     &spec->offer);
}

static kv_case_id id_of(uint64_t hash) {
    kv_case_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, hash);
    return id;
}

kv_case_id kv_case_of(const kv_spec *spec) {
    uint64_t hash = add_text(add_text(0, kv_spec_op_name(spec)), kv_dtypes[spec->dtype].name);
    if (spec->op->is_custom && spec->op->steps)
        hash = add_definition(hash, spec->op);
    hash = add_word(hash, hash_params(spec));
    if (spec->plan)
        hash = add_plan(hash, spec);
    if (spec->bench.wanted) /* its times are another series */
        hash = add_text(hash, spec->bench.warm ? "warm bench" : "cold bench");
    if (spec->scalar_drawn)
        hash = add_text(hash, "drawn");
    else if (spec->has_scalar)
        hash = add_number(hash, spec->scalar, spec->dtype);
    for (int k = 0; k < kv_listed_inputs(spec); k++)
        hash = add_tensor(add_text(hash, "input"), spec, k);
    for (int t = spec->input_count; t < kv_tensor_count(spec); t++)
        hash = add_tensor(add_text(hash, "output"), spec, t);
    return id_of(hash);
}

kv_case_id kv_case_of_request(const kv_request *request) {
    kv_case_id unnamed = kv_case_of(&request->spec);
    if (!request->name)
        return unnamed;
    return id_of(add_text(add_text(0, unnamed.text), json_string_value(request->name)));
}
