#include "daemon/wire/history/ruling.h"

#include "daemon/wire/history/times.h"
#include "daemon/wire/parts.h"

#include <string.h>
#include <strings.h>

enum { TEXT_SIZE = 2048 };

/* A retirement takes those before OP. */
enum { REASON, LINK, CASE, BACKEND, TARGET, HOST, OP, DTYPE, LABELS, EXPIRES, FIELDS };
static const char *const names[FIELDS] = {"reason", "link", "case",  "backend", "target",
                                          "host",   "op",   "dtype", "labels",  "expires"};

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

static bool check_scope(const kv_field *at, bool is_waiver, const json_t *terms) {
    if (is_waiver)
        return json_object_size(terms) > 1U + (at[LINK].json != NULL) ||
               kv_invalid(at->error, "",
                          "a waiver needs a scope: a case, op, dtype, backend, target, host or "
                          "labels");
    if (!at[CASE].json == !at[HOST].json)
        return kv_invalid(at->error, "", "a retirement names either a case or a host");
    return !at[HOST].json || !at[BACKEND].json ||
           kv_field_fail(&at[BACKEND], "goes with a case; a host is retired for all backends");
}

static bool copy_terms(const kv_field *at, bool is_waiver, json_t *terms) {
    for (int i = 0; i < (is_waiver ? LABELS : OP); i++)
        if (!copy_text(&at[i], names[i], terms))
            return false;
    return (!is_waiver || copy_labels(&at[LABELS], terms)) && is_given(&at[REASON]) &&
           check_scope(at, is_waiver, terms) && check_link(&at[LINK], terms);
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

bool kv_read_posted_ruling(const kv_field *body, bool is_waiver, int64_t now_ms,
                           kv_ruling *ruling) {
    kv_field at[FIELDS] = {0};
    json_t *terms = json_object();
    *ruling = (kv_ruling){.created_ms = now_ms, .updated_ms = now_ms};
    return finish(kv_read_members(body, names, is_waiver ? FIELDS : OP, at) &&
                      copy_terms(at, is_waiver, terms) && respell_names(at, terms) &&
                      (!is_waiver || read_expiry(&at[EXPIRES], now_ms, &ruling->expires_ms)),
                  terms, ruling);
}

static bool read_time(const kv_field *record, const char *key, int64_t *ms) {
    kv_field field = kv_field_member(record, key);
    return is_given(&field) && kv_read_moment(&field, ms);
}

bool kv_read_exported_ruling(const kv_field *record, bool is_waiver, kv_ruling *ruling) {
    kv_field at[FIELDS], withdrawn = kv_field_member(record, "withdrawn");
    for (int i = 0; i < FIELDS; i++)
        at[i] = kv_field_member(record, names[i]);
    json_t *terms = json_object();
    return finish(copy_terms(at, is_waiver, terms) &&
                      read_time(record, "created_at", &ruling->created_ms) &&
                      read_time(record, "updated_at", &ruling->updated_ms) &&
                      (!is_waiver || read_time(record, "expires_at", &ruling->expires_ms)) &&
                      kv_read_flag(&withdrawn, &ruling->withdrawn),
                  terms, ruling);
}

bool kv_read_renewal(const kv_field *body, int64_t now_ms, int64_t *expires_ms) {
    kv_field expires;
    return kv_read_members(body, &names[EXPIRES], 1, &expires) &&
           read_expiry(&expires, now_ms, expires_ms);
}
