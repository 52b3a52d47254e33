#include "daemon/wire/suite.h"

#include "daemon/base/memory.h"
#include "daemon/wire/entry.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Bounds what a short file can ask for by multiplying out a long list of values. */
enum { MAX_WEIGHT = 200 * KV_MAX_SUITE_JOBS };

/* Of a parsed number, with its place in a list. */
enum { BYTES_PER_VALUE = 40 };

/* The fields that are defaults follow, in the order of kv_job_field. */
enum { NAME, JOBS, SEED, OPEN, SHARD, RUN_KEY, SCHEMA, DEFAULTS };
enum { FIELD_END = DEFAULTS + KV_JOB_FIELD_END - KV_JOB_BACKEND };

struct kv_suite_entries {
    int sharers; /* beyond the first */
    json_t *json;
    kv_spec_validator *validate;
    size_t count;
    kv_suite_entry *entries;
    int64_t *ends; /* the jobs up to and including each entry's */
};

/* Its fields point to `body`, so this stays where it is filled. */
typedef struct {
    kv_field body, at[FIELD_END];
    kv_job_fields defaults;
} suite_fields;

static bool read_fields(const json_t *json, suite_fields *fields, kv_error *error) {
    const char *names[FIELD_END] = {"name", "jobs", "seed", "open", "shard", "run_key", "$schema"};
    memcpy(names + DEFAULTS, kv_job_field_names + KV_JOB_BACKEND,
           (FIELD_END - DEFAULTS) * sizeof *names);
    *fields = (suite_fields){.body = {.json = json, .error = error}};
    kv_field op = kv_field_member(&fields->body, "op");
    if (op.json)
        return kv_field_fail(&op, "belongs in an entry: a suite is {\"jobs\":[{\"op\":...}]}");
    if (!kv_read_members(&fields->body, names, FIELD_END, fields->at))
        return false;
    memcpy(fields->defaults.at + KV_JOB_BACKEND, fields->at + DEFAULTS,
           (FIELD_END - DEFAULTS) * sizeof *fields->at);
    return true;
}

/* "3/40" stands for {"index":3,"count":40}. */
static json_t *shard_object(const json_t *shard) {
    const char *text = json_string_value(shard), *slash = text ? strchr(text, '/') : NULL;
    if (slash)
        return json_pack("{ss% ss}", "index", text, (size_t)(slash - text), "count", slash + 1);
    return json_incref((json_t *)shard);
}

static bool read_shard(const kv_field *field, kv_suite *suite) {
    static const char *const names[] = {"index", "count"};
    json_t *json = shard_object(field->json);
    kv_field shard = *field, at[2];
    int64_t index = 0, count = 1;
    shard.json = json;
    bool read = (!json || json_object_size(json) == 2 ||
                 kv_field_must_be(field, "\"INDEX/COUNT\", such as \"0/4\"")) &&
                kv_read_members(&shard, names, 2, at) &&
                kv_read_integer(&at[1], 1, KV_MAX_SHARDS, &count) &&
                kv_read_integer(&at[0], 0, count - 1, &index);
    json_decref(json);
    suite->sharded = field->json != NULL;
    suite->shard_index = (int)index;
    suite->shard_count = (int)count;
    return read;
}

static uint64_t derive_seed(const char *text, uint64_t seed) {
    return XXH64(text, strlen(text), seed) & KV_MAX_EXACT_INTEGER;
}

/* Reading them as a job finds a bad default, even one that every entry replaces. */
static bool read_defaults(const kv_job_fields *defaults, kv_suite *suite) {
    kv_job_fields fields = *defaults;
    json_t *op = json_string(kv_op_at(0)->name);
    kv_request request;
    fields.at[KV_JOB_OP].json = op;
    bool read = kv_request_read_layers(&fields, 1, &request);
    json_decref(op);
    suite->labels = json_incref(request.labels);
    kv_text_append(suite->backend, sizeof suite->backend, "%s",
                   *request.spec.backend ? request.spec.backend : "builtin");
    kv_request_free(&request);
    return read;
}

static bool read_outline(const suite_fields *fields, kv_suite *suite) {
    const kv_field *at = fields->at;
    if (!kv_read_name(&at[NAME], suite->name, sizeof suite->name) ||
        !kv_read_name(&at[RUN_KEY], suite->run_key, sizeof suite->run_key) ||
        !kv_read_flag(&at[OPEN], &suite->open) || !read_shard(&at[SHARD], suite))
        return false;
    if (*suite->run_key)
        suite->seed = derive_seed(suite->run_key, 0);
    return kv_read_seed(&at[SEED], &suite->seed) && read_defaults(&fields->defaults, suite);
}

static bool read_entries(const suite_fields *fields, kv_suite *suite) {
    const kv_field *jobs = &fields->at[JOBS];
    kv_suite_entries *all = suite->entries;
    if (jobs->json && !json_is_array(jobs->json))
        return kv_field_must_be(jobs, "a list of jobs");
    size_t count = json_array_size(jobs->json);
    if (count == 0 && !suite->open)
        return kv_field_fail(jobs, "needs at least one job, unless \"open\" is true");
    all->entries = kv_allocate(count, sizeof *all->entries);
    all->ends = kv_allocate(count, sizeof *all->ends);
    int64_t weight = 0, default_weight = 0;
    for (int i = DEFAULTS; i < FIELD_END; i++)
        default_weight += kv_json_weight(fields->at[i].json);
    for (size_t i = 0; i < count; i++) {
        kv_field field = kv_field_item(jobs, i);
        kv_suite_entry *entry = &all->entries[all->count++];
        if (!kv_entry_read(&field, entry))
            return false;
        all->ends[i] = suite->total_job_count += entry->job_count;
        if (suite->total_job_count > KV_MAX_SUITE_JOBS)
            return kv_field_fail(&field, "takes the suite past its limit of 100,000 jobs");
        weight += entry->job_count * (entry->weight + default_weight);
        if (weight > MAX_WEIGHT)
            return kv_field_fail(&field, "takes the suite past its limit of 20,000,000 JSON "
                                         "values, once it is multiplied out");
    }
    return true;
}

bool kv_suite_read(json_t *json, uint64_t fresh_seed, kv_spec_validator *validate, kv_suite *suite,
                   kv_error *error) {
    suite_fields fields;
    *suite = (kv_suite){.seed = fresh_seed, .entries = kv_allocate(1, sizeof *suite->entries)};
    *suite->entries = (kv_suite_entries){.json = json_incref(json), .validate = validate};
    if (!read_fields(json, &fields, error) || !read_outline(&fields, suite) ||
        !read_entries(&fields, suite)) {
        kv_suite_free(suite);
        return false;
    }
    suite->bytes = BYTES_PER_VALUE * kv_json_weight(json);
    suite->job_count =
        (suite->total_job_count - suite->shard_index + suite->shard_count - 1) / suite->shard_count;
    return true;
}

static void free_entries(kv_suite_entries *all) {
    for (size_t i = 0; i < all->count; i++)
        kv_entry_free(&all->entries[i]);
    json_decref(all->json);
    free(all->entries);
    free(all->ends);
    free(all);
}

void kv_suite_free(kv_suite *suite) {
    if (suite->entries && suite->entries->sharers-- == 0)
        free_entries(suite->entries);
    json_decref(suite->labels);
    *suite = (kv_suite){0};
}

kv_suite kv_suite_share(const kv_suite *suite) {
    suite->entries->sharers++;
    json_incref(suite->labels);
    return *suite;
}

/* The seed comes from the case, which needs validation, which may draw a scalar from the seed: so a
 * copy is validated first. */
static bool seed_and_validate(const kv_suite *suite, kv_request *request, kv_error *error) {
    if (!request->has_seed) {
        kv_spec trial;
        kv_spec_copy(&trial, &request->spec);
        if (suite->entries->validate(&trial, error))
            request->spec.seed = derive_seed(kv_case_of(&trial).text, suite->seed);
        kv_spec_free(&trial);
        request->has_seed = true;
    }
    return suite->entries->validate(&request->spec, error);
}

static size_t entry_holding(const kv_suite_entries *all, int64_t number) {
    size_t low = 0, high = all->count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all->ends[middle] > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool blame_entry(size_t entry, kv_request *request, kv_error *error) {
    char detail[sizeof error->detail] = "";
    kv_text_append(detail, sizeof detail, "jobs[%zu] (%s): %s", entry,
                   kv_spec_op_name(&request->spec), error->detail);
    memcpy(error->detail, detail, sizeof detail);
    kv_request_free(request);
    return kv_error_within(error, "/jobs/%zu", entry);
}

/* `number` counts across all shards. */
static bool expand(const kv_suite *suite, int64_t number, kv_request *request, kv_error *error) {
    const kv_suite_entries *all = suite->entries;
    size_t i = entry_holding(all, number);
    suite_fields fields;
    if (!read_fields(all->json, &fields, error))
        return false;
    kv_field field = kv_field_item(&fields.at[JOBS], i);
    int64_t first = all->ends[i] - all->entries[i].job_count;
    return kv_entry_job(&field, &all->entries[i], &fields.defaults, number - first, request) &&
           (seed_and_validate(suite, request, error) || blame_entry(i, request, error));
}

bool kv_suite_check(const kv_suite *suite, kv_job_admitter *admit, void *context, kv_error *error) {
    for (int64_t number = 0; number < suite->total_job_count; number++) {
        kv_request request;
        if (!expand(suite, number, &request, error))
            return false;
        bool ours = number % suite->shard_count == suite->shard_index;
        if (ours && admit && !admit(context, &request.spec, error))
            return blame_entry(entry_holding(suite->entries, number), &request, error);
        kv_request_free(&request);
    }
    return true;
}

bool kv_suite_job(const kv_suite *suite, int64_t index, kv_request *request, kv_error *error) {
    return expand(suite, index * suite->shard_count + suite->shard_index, request, error);
}

bool kv_suite_join(const kv_suite *suite, const json_t *job, kv_request *request, kv_error *error) {
    suite_fields fields;
    kv_field body = {.json = job, .error = error};
    kv_job_fields layers[2];
    if (!read_fields(suite->entries->json, &fields, error) ||
        !kv_read_job_fields(&body, &layers[1]))
        return false;
    layers[0] = fields.defaults;
    if (!kv_request_read_layers(layers, 2, request))
        return false;
    if (!layers[1].at[KV_JOB_INPUTS].json)
        kv_drop_shared_inputs(&request->spec);
    if (seed_and_validate(suite, request, error))
        return true;
    kv_request_free(request);
    return false;
}
