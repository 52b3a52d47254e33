#include "daemon/http/history/question.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/wire/history/times.h"
#include "daemon/wire/parts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 2048, MOST_VALUES = 32 };

/* A night, and some hours for a slow one. */
enum { USUAL_SILENCE_MS = 30 * 3600 * 1000 };

typedef enum { ONCE, REPEATS, COMMAS } arity;

static const struct {
    const char *name;
    arity arity;
} parameters[] = {
    {"op", ONCE},           {"dtype", ONCE},      {"backend", ONCE},   {"host", ONCE},
    {"target", ONCE},       {"case", ONCE},       {"run", ONCE},       {"name", ONCE},
    {"run_key", ONCE},      {"since", ONCE},      {"until", ONCE},     {"limit", ONCE},
    {"cursor", ONCE},       {"format", ONCE},     {"bucket", ONCE},    {"label", REPEATS},
    {"state", COMMAS},      {"verdict", COMMAS},  {"status", COMMAS},  {"group_by", COMMAS},
    {"waived", ONCE},       {"retired", ONCE},    {"first_bad", ONCE}, {"withdrawn", ONCE},
    {"silent_after", ONCE}, {"first_slow", ONCE},
};

/* An empty value, as a form sends for an empty box, is none. */
static void add_values(json_t *list, const char *text, const char *separators) {
    char *copy = kv_duplicate(text), *rest = copy;
    for (const char *value; (value = strsep(&rest, separators));)
        if (*value)
            json_array_append_new(list, kv_json_text(value));
    free(copy);
}

static bool gather(kv_query_lookup *lookup, const void *query, json_t *values, kv_error *error) {
    for (size_t p = 0; p < sizeof parameters / sizeof *parameters; p++) {
        const char *name = parameters[p].name, *text;
        size_t most = parameters[p].arity == ONCE ? 1 : MOST_VALUES;
        json_t *list = json_array();
        for (int i = 0; json_array_size(list) <= most && (text = lookup(query, name, i)); i++)
            add_values(list, text, parameters[p].arity == COMMAS ? "," : "");
        size_t count = json_array_size(list);
        if (count)
            json_object_set(values, name, most == 1 ? json_array_get(list, 0) : list);
        json_decref(list);
        if (count > most)
            return kv_invalid(error, "", "%s takes %s", name,
                              most == 1 ? "one value" : "fewer values");
    }
    return true;
}

static bool read_text(const kv_field *query, const char *name, const char **text) {
    kv_field field = kv_field_member(query, name);
    return kv_read_text(&field, TEXT_SIZE, text);
}

const char *kv_read_run_id(const char *text_or_null, kv_id_text id) {
    *id = '\0';
    kv_text_append(id, sizeof(kv_id_text), "%s", text_or_null ? text_or_null : "");
    for (char *c = id; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return *id ? id : NULL;
}

static bool read_run(const kv_field *query, kv_question *question) {
    const char *text = NULL;
    bool read = read_text(query, "run", &text);
    question->filter.run_id = kv_read_run_id(text, question->run_id);
    return read;
}

static bool read_set(const kv_field *query, const char *name, const char *const *names, int first,
                     int end, unsigned *set) {
    kv_field field = kv_field_member(query, name);
    return kv_read_choices(&field, name, names, first, end, set);
}

static kv_field name_field(const kv_field *query, const char *key, kv_asked_name *name) {
    kv_field field = kv_field_member(query, key);
    field.error = &name->refusal;
    name->given = json_string_value(field.json);
    return field;
}

static void read_names(const kv_field *query, kv_question *question) {
    kv_field op = name_field(query, "op", &question->op);
    kv_field dtype = name_field(query, "dtype", &question->dtype);
    kv_field backend = name_field(query, "backend", &question->backend);
    const kv_op *found = NULL;
    kv_dtype type = KV_NO_DTYPE;
    if (op.json && kv_read_op(&op, &found, question->op.text))
        question->op.usual = found->is_custom ? question->op.text : found->name;
    if (dtype.json && kv_read_dtype(&dtype, &type))
        question->dtype.usual = kv_dtypes[type].name;
    if (backend.json && kv_read_backend(&backend, question->backend.text))
        question->backend.usual = question->backend.text;
}

static bool is_usual(const kv_asked_name *name) {
    return !name->given || (name->usual && strcmp(name->given, name->usual) == 0);
}

/* A name that the history has stands for itself. */
static bool resolve_name(kv_db *db, kv_name_kind kind, const kv_asked_name *name,
                         const char **resolved, kv_error *error) {
    bool stored = is_usual(name);
    if (!stored && !kv_db_has_name(db, kind, name->given, &stored, error))
        return false;
    *resolved = stored ? name->given : name->usual;
    if (!stored && !name->usual)
        *error = name->refusal;
    return stored || name->usual;
}

static bool resolve_names(kv_db *db, void *context, kv_error *error) {
    kv_question *question = context;
    kv_filter *filter = &question->filter;
    return resolve_name(db, KV_OP_NAME, &question->op, &filter->op, error) &&
           resolve_name(db, KV_DTYPE_NAME, &question->dtype, &filter->dtype, error) &&
           resolve_name(db, KV_BACKEND_NAME, &question->backend, &filter->backend, error);
}

bool kv_question_resolve(kv_question *question, kv_store *store, kv_error *error) {
    if (is_usual(&question->op) && is_usual(&question->dtype) && is_usual(&question->backend))
        return resolve_names(NULL, question, error);
    return kv_store_read_now(store, resolve_names, question, error);
}

static bool read_labels(const kv_field *query, kv_filter *filter) {
    kv_field list = kv_field_member(query, "label");
    size_t count = json_array_size(list.json);
    if (count > KV_MAX_LABEL_FILTERS)
        return kv_field_fail(&list, "is given more than the limit of %d times",
                             KV_MAX_LABEL_FILTERS);
    for (size_t i = 0; i < count; i++) {
        kv_field label = kv_field_item(&list, i);
        const char *text = json_string_value(label.json), *colon = strchr(text, ':');
        if (!colon || colon == text)
            return kv_field_must_be(&label, "KEY:VALUE, such as commit:ab12");
        json_t *key = json_stringn(text, colon - text);
        json_array_append_new((json_t *)list.json, key);
        filter->labels[filter->label_count++] = (kv_label){json_string_value(key), colon + 1};
    }
    return true;
}

static bool read_period(const kv_field *query, kv_filter *filter) {
    kv_field since = kv_field_member(query, "since"), until = kv_field_member(query, "until");
    kv_period first = {0}, last = {0};
    int64_t now = kv_now_ms();
    if (!kv_read_period(&since, now, &first) || !kv_read_period(&until, now, &last))
        return false;
    filter->from_ms = first.from_ms;
    filter->before_ms = last.before_ms;
    return true;
}

static void add_group_key(kv_filter *filter, const char *key) {
    for (int i = 0; i < filter->group_key_count; i++)
        if (strcmp(filter->group_keys[i], key) == 0)
            return;
    filter->group_keys[filter->group_key_count++] = key;
}

static bool read_group_key(const kv_field *field, kv_filter *filter) {
    static const char *const keys[] = {"op", "dtype", "backend", "host", "target", "label:KEY"};
    const char *text = json_string_value(field->json);
    int choice = 0;
    text += strspn(text, " ");
    if (strncmp(text, "label:", strlen("label:")) != 0 || !text[strlen("label:")]) {
        if (!kv_read_choice(field, "key", keys, sizeof keys / sizeof *keys, &choice))
            return false;
        text = keys[choice];
    }
    add_group_key(filter, text);
    return true;
}

static bool read_groups(const kv_field *query, kv_filter *filter) {
    static const char *const buckets[] = {"day"};
    kv_field bucket = kv_field_member(query, "bucket"), list = kv_field_member(query, "group_by");
    if (!kv_read_choice(&bucket, "bucket", buckets, 1, &(int){0}))
        return false;
    if (bucket.json)
        add_group_key(filter, "day");
    if (json_array_size(list.json) >= KV_MAX_GROUP_KEYS)
        return kv_field_fail(&list, "has more than the limit of %d keys", KV_MAX_GROUP_KEYS - 1);
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        kv_field key = kv_field_item(&list, i);
        if (!read_group_key(&key, filter))
            return false;
    }
    return true;
}

static bool read_flag(const kv_field *query, const char *name, bool *flag) {
    kv_field field = kv_field_member(query, name);
    return kv_read_flag(&field, flag);
}

static bool read_standing(const kv_field *query, kv_filter *filter) {
    kv_field silent_after = kv_field_member(query, "silent_after");
    bool waived = false;
    if (!read_flag(query, "waived", &waived))
        return false;
    if (kv_field_member(query, "waived").json)
        filter->waived = waived ? KV_ONLY_WAIVED : KV_ONLY_UNWAIVED;
    filter->silence_ms = USUAL_SILENCE_MS;
    return read_flag(query, "retired", &filter->retired) &&
           read_flag(query, "withdrawn", &filter->withdrawn) &&
           read_text(query, "first_bad", &filter->first_bad) &&
           read_text(query, "first_slow", &filter->first_slow) &&
           kv_read_span(&silent_after, &filter->silence_ms);
}

static bool read_paging(const kv_field *query, kv_question *question) {
    static const char *const formats[] = {"json", "csv"};
    kv_field limit = kv_field_member(query, "limit");
    kv_field format = kv_field_member(query, "format");
    int choice = 0;
    bool read = read_text(query, "cursor", &question->cursor) &&
                kv_read_integer(&limit, 1, KV_MAX_PAGE, &question->limit) &&
                kv_read_choice(&format, "format", formats, 2, &choice);
    question->csv = choice;
    return read;
}

bool kv_question_read(kv_query_lookup *lookup, const void *query, kv_question *question,
                      kv_error *error) {
    *question = (kv_question){.values = json_object()};
    kv_filter *filter = &question->filter;
    kv_field all = {.json = question->values, .error = error};
    if (!gather(lookup, query, question->values, error))
        return false;
    read_names(&all, question);
    return read_text(&all, "host", &filter->host) && read_text(&all, "target", &filter->target) &&
           read_text(&all, "case", &filter->case_hash) && read_run(&all, question) &&
           read_text(&all, "name", &filter->name) && read_text(&all, "run_key", &filter->run_key) &&
           read_set(&all, "state", kv_state_names, 0, KV_STATE_END, &filter->states) &&
           read_set(&all, "verdict", kv_verdict_names, KV_PASS, KV_VERDICT_END,
                    &filter->verdicts) &&
           read_set(&all, "status", kv_case_status_names, 0, KV_STATUS_END, &filter->statuses) &&
           read_labels(&all, filter) && read_period(&all, filter) && read_groups(&all, filter) &&
           read_standing(&all, filter) && read_paging(&all, question);
}

void kv_question_free(kv_question *question) {
    json_decref(question->values);
}
