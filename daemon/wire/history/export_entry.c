#include "daemon/wire/history/export_entry.h"

#include "daemon/base/memory.h"
#include "daemon/wire/history/times.h"
#include "daemon/wire/parts.h"
#include "daemon/wire/suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 1024 };

static bool is_given(const kv_field *field) {
    return field->json || kv_field_fail(field, "is missing");
}

static bool read_optional(const kv_field *object, const char *key, const char **text) {
    kv_field field = kv_field_member(object, key);
    *text = "";
    return kv_read_text(&field, TEXT_SIZE, text);
}

static bool read_required(const kv_field *object, const char *key, const char **text) {
    kv_field field = kv_field_member(object, key);
    return read_optional(object, key, text) && (**text || kv_field_fail(&field, "is missing"));
}

/* Ids end up in paths, of routes and of files. */
static bool check_id(const kv_field *object, const char *key, const char *id) {
    kv_field field = kv_field_member(object, key);
    return !*id || (strlen(id) == 36 && strspn(id, "0123456789abcdef-") == 36) ||
           kv_field_must_be(&field, "a UUID in lower case");
}

static bool read_ending(const kv_field *record, kv_export_entry *entry) {
    kv_field state = kv_field_member(record, "state"), verdict = kv_field_member(record, "verdict");
    int choice = KV_NO_VERDICT;
    if (!read_required(record, "state", &entry->state) ||
        !kv_read_choice(&verdict, "verdict", kv_verdict_names, KV_VERDICT_END, &choice))
        return false;
    entry->verdict = (kv_verdict)choice;
    if (strcmp(entry->state, "done") == 0)
        return is_given(&verdict);
    return strcmp(entry->state, "cancelled") == 0 ||
           kv_field_must_be(&state, "\"done\" or \"cancelled\"");
}

static bool read_common(const kv_field *record, kv_export_entry *entry) {
    kv_field created = kv_field_member(record, "created_at"), env = kv_field_member(record, "env");
    return read_ending(record, entry) && is_given(&created) &&
           kv_read_moment(&created, &entry->created_ms) &&
           read_optional(&env, "host", &entry->host) &&
           read_optional(&env, "target", &entry->target) &&
           read_optional(&env, "backend_hash", &entry->backend_hash);
}

/* Releases carried these unread, so one that is malformed counts as absent. */
static int64_t time_or_0(const kv_field *timing, const char *key) {
    double ns = json_number_value(json_object_get(timing->json, key));
    return ns > 0 && ns < 0x1p62 ? llround(ns) : 0;
}

static bool read_figures(const kv_field *job, kv_export_entry *entry) {
    kv_field stats = kv_field_member(job, "stats"), timing = kv_field_member(job, "timing");
    kv_field limit_used = kv_field_member(&stats, "limit_used");
    kv_field kernel_ns = kv_field_member(&timing, "kernel_ns");
    kv_field diagnoses = kv_field_member(job, "diagnosis"), first = kv_field_item(&diagnoses, 0);
    const char *cpu = json_string_value(json_object_get(json_object_get(job->json, "env"), "cpu"));
    entry->cpu = cpu ? cpu : "";
    entry->device_ns = time_or_0(&timing, "device_ns");
    entry->median_ns = time_or_0(&timing, "median_ns");
    return kv_read_real(&limit_used, &entry->limit_used) &&
           kv_read_integer(&kernel_ns, 0, INT64_MAX, &entry->kernel_ns) &&
           read_optional(&first, "kind", &entry->diagnosis);
}

static bool read_job(const kv_field *job, kv_export_entry *entry) {
    kv_field spec = kv_field_member(job, "spec"), seed = kv_field_member(&spec, "seed");
    kv_field labels = kv_field_member(&spec, "labels");
    return read_optional(job, "run", &entry->run_id) && check_id(job, "run", entry->run_id) &&
           read_required(job, "case", &entry->case_hash) &&
           read_optional(job, "counts_as", &entry->counts_as) &&
           read_required(&spec, "op", &entry->op) && read_required(&spec, "dtype", &entry->dtype) &&
           read_required(&spec, "backend", &entry->backend) && kv_read_seed(&seed, &entry->seed) &&
           kv_read_labels(&labels, &entry->labels) && read_figures(job, entry);
}

static bool read_shard(const kv_field *run, kv_export_entry *entry) {
    kv_field field = kv_field_member(run, "shard"), sharded = kv_field_member(run, "sharded");
    kv_field replaced = kv_field_member(run, "replaced");
    const char *text;
    char *rest;
    if (!read_required(run, "shard", &text) || !kv_read_flag(&sharded, &entry->sharded) ||
        !kv_read_flag(&replaced, &entry->replaced))
        return false;
    entry->shard_index = strtoll(text, &rest, 10);
    entry->shard_count = *rest == '/' ? strtoll(rest + 1, &rest, 10) : 0;
    return (!*rest && entry->shard_index >= 0 && entry->shard_index < entry->shard_count &&
            entry->shard_count <= KV_MAX_SHARDS) ||
           kv_field_must_be(&field, "an index and a count, such as \"3/40\"");
}

static bool check_counts(const kv_field *counts) {
    const char *key;
    json_t *value;
    if (!json_is_object(counts->json))
        return is_given(counts) && kv_field_must_be(counts, "an object");
    json_object_foreach((json_t *)counts->json, key, value) {
        kv_field count = kv_field_member(counts, key);
        if (!kv_read_integer(&count, 0, INT32_MAX, &(int64_t){0}))
            return false;
    }
    return true;
}

static bool read_run(const kv_field *run, kv_export_entry *entry) {
    kv_field labels = kv_field_member(run, "labels"), counts = kv_field_member(run, "counts");
    return read_optional(run, "name", &entry->name) &&
           read_optional(run, "backend", &entry->backend) &&
           read_optional(run, "run_key", &entry->run_key) &&
           (!*entry->run_key || read_shard(run, entry)) && check_counts(&counts) &&
           kv_read_labels(&labels, &entry->labels);
}

const char *const kv_export_kinds[KV_EXPORTED_END] = {"job", "run", "waiver", "retirement",
                                                      "acceptance"};

kv_export_kind kv_export_kind_of(const json_t *line) {
    kv_export_kind kind = json_object_size(line) == 1 ? 0 : KV_EXPORTED_END;
    while (kind < KV_EXPORTED_END && !json_object_get(line, kv_export_kinds[kind]))
        kind++;
    return kind;
}

static bool read_record(const kv_field *record, kv_export_entry *entry) {
    if (!read_required(record, "id", &entry->id) || !check_id(record, "id", entry->id))
        return false;
    if (entry->kind >= KV_EXPORTED_RULING)
        return kv_read_exported_ruling(record, (kv_ruling_kind)(entry->kind - KV_EXPORTED_RULING),
                                       &entry->ruling);
    return read_common(record, entry) &&
           (entry->kind == KV_EXPORTED_RUN ? read_run : read_job)(record, entry);
}

bool kv_export_entry_read(json_t *line, const char *text, kv_export_entry *entry, kv_error *error) {
    *entry = (kv_export_entry){.kind = kv_export_kind_of(line), .line = line};
    kv_field root = {.json = line, .error = error};
    kv_field record = kv_field_member(&root, kv_export_kinds[entry->kind]);
    if (!read_record(&record, entry)) {
        kv_export_entry_free(entry);
        return false;
    }
    /* The only member's own text, so that a document comes back byte for byte. */
    const char *start = strchr(text, ':') + 1;
    entry->document = kv_format("%.*s", (int)(strrchr(text, '}') - start), start);
    return true;
}

void kv_export_entry_free(kv_export_entry *entry) {
    json_decref(entry->line);
    json_decref(entry->labels);
    free(entry->document);
    free(entry->ruling.terms);
}
