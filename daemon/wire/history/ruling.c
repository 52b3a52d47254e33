#include "daemon/wire/history/ruling.h"

#include "daemon/wire/history/times.h"
#include "daemon/wire/parts.h"

#include <string.h>
#include <strings.h>

enum { TEXT_SIZE = 2048 };

enum { REASON, LINK, CASE, BACKEND, TARGET, HOST, OP, DTYPE, FIRST_SLOW, LABELS, EXPIRES, FIELDS };
static const char *const names[FIELDS] = {"reason",     "link",   "case",   "backend",
                                          "target",     "host",   "op",     "dtype",
                                          "first_slow", "labels", "expires"};

static bool takes(kv_ruling_kind kind, int field) {
    static const unsigned own[KV_RULING_END] = {
        [KV_WAIVER] = 1 << HOST | 1 << OP | 1 << DTYPE | 1 << LABELS | 1 << EXPIRES,
        [KV_RETIREMENT] = 1 << HOST,
        [KV_ACCEPTANCE] = 1 << OP | 1 << DTYPE | 1 << FIRST_SLOW};
    return field < HOST || own[kind] >> field & 1;
}

/* Those that the kind doesn't take are absent. */
static void find_fields(const kv_field *record, kv_ruling_kind kind, kv_field at[FIELDS]) {
    for (int i = 0; i < FIELDS; i++) {
        at[i] = kv_field_member(record, names[i]);
        at[i].json = takes(kind, i) ? at[i].json : NULL;
    }
}

static bool check_names(const kv_field *body, kv_ruling_kind kind) {
    const char *known[FIELDS];
    kv_field at[FIELDS];
    int count = 0;
    for (int i = 0; i < FIELDS; i++)
        if (takes(kind, i))
            known[count++] = names[i];
    return kv_read_members(body, known, count, at);
}

static bool is_given(const kv_field *field) {
    return field->json || kv_field_fail(field, "is missing");
}

/* An empty value, as from an unset variable, must not widen a scope. */
static bool copy_text(const kv_field *field, const char *name, json_t *terms) {
    const char *text = NULL;
    if (!kv_read_text(field, TEXT_SIZE, &text))
        return false;
    if (text && !text[strspn(text, " \t\r\n")])
        return kv_field_fail(field, "is empty");
    if (text)
        json_object_set_new(terms, name, json_string(text));
    return true;
}

/* A page makes it a link, so it must be no script. */
static bool check_link(const kv_field *field, const json_t *terms) {
    const char *link = json_string_value(json_object_get(terms, names[LINK]));
    return !link || strncasecmp(link, "https://", strlen("https://")) == 0 ||
           strncasecmp(link, "http://", strlen("http://")) == 0 ||
           kv_field_must_be(field, "an address that starts with https:// or http://");
}

static bool copy_labels(const kv_field *field, json_t *terms) {
    json_t *labels = NULL;
    bool read = kv_read_labels(field, &labels);
    if (labels)
        json_object_set_new(terms, names[LABELS], labels);
    return read;
}

static bool check_scope(const kv_field *at, kv_ruling_kind kind, const json_t *terms) {
    bool has_scope = json_object_size(terms) > 1U + (at[LINK].json != NULL);
    if (kind == KV_ACCEPTANCE)
        return has_scope ||
               kv_invalid(at->error, "",
                          "an acceptance needs a scope: a case, op, dtype, backend, target or "
                          "first_slow");
    if (kind == KV_WAIVER)
        return has_scope ||
               kv_invalid(at->error, "",
                          "a waiver needs a scope: a case, op, dtype, backend, target, host or "
                          "labels");
    if (!at[CASE].json == !at[HOST].json)
        return kv_invalid(at->error, "", "a retirement names either a case or a host");
    return !at[HOST].json || !at[BACKEND].json ||
           kv_field_fail(&at[BACKEND], "goes with a case; a host is retired for all backends");
}

static bool copy_terms(const kv_field *at, kv_ruling_kind kind, json_t *terms) {
    for (int i = 0; i < LABELS; i++)
        if (!copy_text(&at[i], names[i], terms))
            return false;
    return copy_labels(&at[LABELS], terms) && is_given(&at[REASON]) &&
           check_scope(at, kind, terms) && check_link(&at[LINK], terms);
}

static void respell(json_t *terms, int field, const char *name) {
    json_object_set_new(terms, names[field], json_string(name));
}

static bool respell_names(const kv_field *at, json_t *terms) {
    char name[KV_NAME_SIZE];
    const kv_op *op = NULL;
    kv_dtype dtype = KV_NO_DTYPE;
    if ((at[OP].json && !kv_read_op(&at[OP], &op, name)) || !kv_read_dtype(&at[DTYPE], &dtype))
        return false;
    if (op)
        respell(terms, OP, op->is_custom ? name : op->name);
    if (at[DTYPE].json)
        respell(terms, DTYPE, kv_dtypes[dtype].name);
    if (!at[BACKEND].json)
        return true;
    if (!kv_read_backend(&at[BACKEND], name))
        return false;
    respell(terms, BACKEND, name);
    return true;
}

static bool finish(bool read, json_t *terms, kv_ruling *ruling) {
    ruling->terms = read ? kv_json_dump(terms) : NULL;
    json_decref(terms);
    return read;
}

static bool read_expiry(const kv_field *field, int64_t now_ms, int64_t *expires_ms) {
    if (!field->json)
        return kv_field_fail(field, "is missing: give a date, a time or a span such as \"30d\"");
    return kv_read_deadline(field, now_ms, expires_ms);
}

bool kv_read_posted_ruling(const kv_field *body, kv_ruling_kind kind, int64_t now_ms,
                           kv_ruling *ruling) {
    kv_field at[FIELDS];
    find_fields(body, kind, at);
    json_t *terms = json_object();
    *ruling = (kv_ruling){.created_ms = now_ms, .updated_ms = now_ms};
    return finish(check_names(body, kind) && copy_terms(at, kind, terms) &&
                      respell_names(at, terms) &&
                      (kind != KV_WAIVER || read_expiry(&at[EXPIRES], now_ms, &ruling->expires_ms)),
                  terms, ruling);
}

static bool read_time(const kv_field *record, const char *key, int64_t *ms) {
    kv_field field = kv_field_member(record, key);
    return is_given(&field) && kv_read_moment(&field, ms);
}

bool kv_read_exported_ruling(const kv_field *record, kv_ruling_kind kind, kv_ruling *ruling) {
    kv_field at[FIELDS], withdrawn = kv_field_member(record, "withdrawn");
    find_fields(record, kind, at);
    json_t *terms = json_object();
    return finish(copy_terms(at, kind, terms) &&
                      read_time(record, "created_at", &ruling->created_ms) &&
                      read_time(record, "updated_at", &ruling->updated_ms) &&
                      (kind != KV_WAIVER || read_time(record, "expires_at", &ruling->expires_ms)) &&
                      kv_read_flag(&withdrawn, &ruling->withdrawn),
                  terms, ruling);
}

bool kv_read_renewal(const kv_field *body, int64_t now_ms, int64_t *expires_ms) {
    kv_field expires;
    return kv_read_members(body, &names[EXPIRES], 1, &expires) &&
           read_expiry(&expires, now_ms, expires_ms);
}
