#include "daemon/wire/entry.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

/* `axes` points into `own`, so this stays where it is filled. */
typedef struct {
    kv_job_fields own, axes;
} entry_fields;

static bool read_axis(entry_fields *fields, kv_job_field name) {
    kv_field *axis = &fields->axes.at[name], *own = &fields->own.at[name];
    if (!axis->json)
        return true;
    if (json_array_size(axis->json) == 0)
        return kv_field_must_be(axis, "a list of the values to try");
    if (own->json && name != KV_JOB_PARAMS && name != KV_JOB_LABELS)
        return kv_field_fail(axis, "is also given outside the matrix");
    if (name == KV_JOB_OP || name == KV_JOB_DTYPE) {
        *own = *axis;
        axis->json = NULL;
    }
    return true;
}

static bool is_given(const entry_fields *fields, kv_job_field name) {
    return fields->own.at[name].json || fields->axes.at[name].json;
}

static bool read_fields(const kv_field *entry, entry_fields *fields) {
    if (!kv_read_members(entry, kv_job_field_names, KV_ENTRY_FIELD_END, fields->own.at) ||
        !kv_read_members(&fields->own.at[KV_JOB_MATRIX], kv_job_field_names, KV_JOB_FIELD_END,
                         fields->axes.at))
        return false;
    for (kv_job_field name = 0; name < KV_JOB_FIELD_END; name++)
        if (!read_axis(fields, name))
            return false;
    return !is_given(fields, KV_JOB_RUN) ||
           kv_field_fail(&fields->own.at[KV_JOB_RUN], "can't be given: an entry is in its suite's");
}

/* A field that takes one value or a list is read as a list. */
static size_t listed_count(const kv_field *field) {
    return json_is_array(field->json) ? json_array_size(field->json) : 1;
}

static kv_field listed(const kv_field *field, size_t index) {
    return json_is_array(field->json) ? kv_field_item(field, index) : *field;
}

static bool is_star(const kv_field *field) {
    return json_is_string(field->json) && strcmp(json_string_value(field->json), "*") == 0;
}

typedef struct {
    kv_dtype order[KV_DTYPE_END];
    int count; /* 0 for each op's default */
    unsigned listed, named, paired;
} dtype_list;

static void list_dtype(dtype_list *list, kv_dtype dtype) {
    if (!(list->listed >> dtype & 1))
        list->order[list->count++] = dtype;
    list->listed |= 1U << dtype;
}

static bool has_shapes(const entry_fields *fields) {
    return is_given(fields, KV_JOB_SHAPES) || is_given(fields, KV_JOB_SHAPE);
}

/* What an entry covers if it names neither shapes nor a dtype. A definition takes any dtype, but is
 * written for floats, and has one job if it fixes every input's. */
static unsigned implied_dtypes(const entry_fields *fields) {
    if (has_shapes(fields))
        return 0;
    if (!fields->own.at[KV_JOB_DEFINITION].json)
        return fields->axes.at[KV_JOB_DEFINITION].json ? KV_FLOATS : ~0U;
    kv_field inputs = kv_field_member(&fields->own.at[KV_JOB_DEFINITION], "inputs");
    for (size_t k = 0; k < json_array_size(inputs.json); k++) {
        kv_field input = kv_field_item(&inputs, k);
        if (!kv_field_member(&input, "dtype").json)
            return KV_FLOATS;
    }
    return 0;
}

static bool read_dtypes(const entry_fields *fields, dtype_list *list) {
    const kv_field *field = &fields->own.at[KV_JOB_DTYPE];
    for (size_t i = 0; i < listed_count(field); i++) {
        kv_field item = listed(field, i);
        kv_dtype dtype = KV_NO_DTYPE;
        if (is_star(&item) || !item.json) {
            unsigned covered = item.json ? ~0U : implied_dtypes(fields);
            for (dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
                if (covered >> dtype & 1)
                    list_dtype(list, dtype);
        } else if (!kv_read_dtype(&item, &dtype)) {
            return false;
        } else if (dtype) {
            list_dtype(list, dtype);
            list->named |= 1U << dtype;
        }
    }
    return listed_count(field) > 0 || kv_field_fail(field, "is empty: list at least one dtype");
}

static void add_pairing(kv_suite_entry *entry, const char *op, const char *dtype) {
    size_t count = (size_t)entry->pairing_count;
    if ((count & (count + 1)) == 0) /* full at 0, 1, 3, 7 and so on */
        entry->pairings = kv_reallocate(entry->pairings, 2 * count + 1, sizeof *entry->pairings);
    entry->pairings[entry->pairing_count++] = (kv_pairing){json_string(op), json_string(dtype)};
}

/* False if the op takes none of the dtypes. */
static bool pair_op(kv_suite_entry *entry, const kv_op *op, const char *name, dtype_list *dtypes) {
    if (dtypes->count == 0)
        add_pairing(entry, name, NULL);
    for (int i = 0; i < dtypes->count; i++)
        if (op->dtypes >> dtypes->order[i] & 1)
            add_pairing(entry, name, kv_dtypes[dtypes->order[i]].name);
    dtypes->paired |= op->dtypes;
    return dtypes->count == 0 || (op->dtypes & dtypes->listed);
}

/* The ops that have steps each need shapes of their own, so none suits them all. */
static bool is_under_star(const entry_fields *fields, const kv_op *op) {
    return !op->steps || !has_shapes(fields);
}

static bool pair_listed_op(kv_suite_entry *entry, const entry_fields *fields, const kv_field *item,
                           dtype_list *dtypes) {
    const kv_field *dtype_field = &fields->own.at[KV_JOB_DTYPE];
    if (is_star(item)) {
        for (size_t i = 0; kv_op_at(i); i++)
            if (is_under_star(fields, kv_op_at(i)))
                pair_op(entry, kv_op_at(i), kv_op_at(i)->name, dtypes);
        return true;
    }
    const kv_op *op;
    char name[KV_NAME_SIZE], takes[160] = "";
    if (!kv_read_op(item, &op, name))
        return false;
    if (pair_op(entry, op, name, dtypes))
        return true;
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (op->dtypes >> dtype & 1)
            kv_text_append(takes, sizeof takes, "%s%s", *takes ? ", " : "", kv_dtypes[dtype].name);
    return kv_field_fail(dtype_field, "has no dtype for %s, which takes %s", name, takes);
}

/* Pairs that don't exist are left out, so long as each op and dtype that was named is tested. */
static bool pair_up(const entry_fields *fields, kv_suite_entry *entry) {
    const kv_field *ops = &fields->own.at[KV_JOB_OP], *dtype_field = &fields->own.at[KV_JOB_DTYPE];
    dtype_list dtypes = {0};
    if (listed_count(ops) == 0)
        return kv_field_fail(ops, "is empty: list at least one op");
    if (!read_dtypes(fields, &dtypes))
        return false;
    for (size_t i = 0; i < listed_count(ops) && entry->pairing_count <= KV_MAX_SUITE_JOBS; i++) {
        kv_field item = listed(ops, i);
        entry->several_ops |= i > 0 || is_star(&item);
        if (!pair_listed_op(entry, fields, &item, &dtypes))
            return false;
    }
    unsigned unpaired = dtypes.named & ~dtypes.paired;
    return !unpaired || kv_field_fail(dtype_field, "lists %s, which no op of the entry takes",
                                      kv_dtypes[__builtin_ctz(unpaired)].name);
}

int64_t kv_json_weight(const json_t *json) {
    int64_t weight = (json != NULL) + (int64_t)json_string_length(json) / 64;
    for (size_t i = 0; i < json_array_size(json); i++)
        weight += kv_json_weight(json_array_get(json, i));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) {
        weight += kv_json_weight(value);
    }
    return weight;
}

bool kv_entry_read(const kv_field *field, kv_suite_entry *entry) {
    entry_fields fields;
    if (!read_fields(field, &fields) || !pair_up(&fields, entry))
        return false;
    entry->job_count = entry->pairing_count;
    for (kv_job_field name = KV_JOB_SHAPES; name < KV_JOB_FIELD_END; name++) {
        const kv_field *axis = &fields.axes.at[name];
        int64_t length = (int64_t)listed_count(axis);
        if (entry->job_count <= KV_MAX_SUITE_JOBS)
            entry->job_count *= length;
        entry->weight +=
            kv_json_weight(fields.own.at[name].json) + kv_json_weight(axis->json) / length;
    }
    return true;
}

void kv_entry_free(kv_suite_entry *entry) {
    for (int64_t i = 0; i < entry->pairing_count; i++) {
        json_decref(entry->pairings[i].op);
        json_decref(entry->pairings[i].dtype);
    }
    free(entry->pairings);
}

void kv_drop_shared_inputs(kv_spec *spec) {
    if (spec->op->signature->inputs.count > 0)
        return;
    kv_spec_resize(spec, 0, spec->output_count);
    spec->input_class = KV_CLASS_NONE;
}

bool kv_entry_job(const kv_field *field, const kv_suite_entry *entry, const kv_job_fields *defaults,
                  int64_t index, kv_request *request) {
    entry_fields fields;
    if (!read_fields(field, &fields))
        return false;
    kv_job_fields layers[] = {*defaults, fields.own, fields.axes}, *picked = &layers[2];
    for (int name = KV_JOB_FIELD_END - 1; name >= KV_JOB_SHAPES; name--) {
        const kv_field *axis = &fields.axes.at[name];
        int64_t length = (int64_t)listed_count(axis);
        picked->at[name] = listed(axis, (size_t)(index % length));
        if (json_is_null(picked->at[name].json))
            picked->at[name].json = NULL;
        index /= length;
    }
    layers[1].at[KV_JOB_OP].json = entry->pairings[index].op;
    layers[1].at[KV_JOB_DTYPE].json = entry->pairings[index].dtype;
    if (!kv_request_read_layers(layers, 3, request))
        return false;
    if (entry->several_ops || !is_given(&fields, KV_JOB_INPUTS))
        kv_drop_shared_inputs(&request->spec);
    return true;
}
