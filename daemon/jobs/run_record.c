/* A run's document and row. */
#include "daemon/base/text.h"
#include "daemon/jobs/record.h"
#include "daemon/jobs/run.h"

#include <inttypes.h>

const char *const kv_count_names[KV_COUNT_END] = {"pass",  "fail",  "skip",     "error",
                                                  "xfail", "xpass", "cancelled"};

kv_verdict kv_run_verdict(const kv_run *run) {
    const int64_t *counts = run->counts;
    if (counts[KV_COUNT_FAIL] || counts[KV_COUNT_XPASS])
        return KV_FAIL;
    if (counts[KV_COUNT_ERROR] || counts[KV_COUNT_CANCELLED] || run->cancelled)
        return KV_ERROR;
    return counts[KV_COUNT_PASS] || counts[KV_COUNT_XFAIL] ? KV_PASS : KV_SKIP;
}

static int64_t total_of(const kv_run *run) {
    int64_t total = run->unexpanded + run->members;
    for (int which = 0; which < KV_COUNT_END; which++)
        total += run->counts[which];
    return total;
}

static json_t *summary_json(const kv_run *run) {
    char text[256] = "";
    int64_t total = total_of(run);
    kv_text_append(text, sizeof text, "%" PRId64 " job%s", total, total == 1 ? "" : "s");
    const char *separator = ": ";
    for (int which = 0; which < KV_COUNT_END; which++)
        if (run->counts[which]) {
            kv_text_append(text, sizeof text, "%s%" PRId64 " %s", separator, run->counts[which],
                           kv_count_names[which]);
            separator = ", ";
        }
    return json_string(text);
}

static json_t *counts_json(const kv_run *run) {
    json_t *counts = json_object();
    for (int which = 0; which < KV_COUNT_END; which++)
        json_object_set_new(counts, kv_count_names[which], json_integer(run->counts[which]));
    return counts;
}

static json_t *environment_json(const kv_environment *environment) {
    return json_pack("{so so so ss}", "host", kv_json_text(environment->host), "target",
                     kv_json_text(environment->target), "cpu", kv_json_text(environment->cpu),
                     "version", environment->version);
}

char *kv_run_document(const kv_run *run, kv_state state) {
    const kv_ticket *ticket = &run->ticket;
    const kv_suite *suite = &run->suite;
    bool ended = kv_state_is_final(state);
    json_t *json = json_pack("{ss ss ss ss? so ss so so sI so so so so}", "id", ticket->id, "name",
                             suite->name, "state", kv_state_names[state], "verdict",
                             ended ? kv_verdict_names[kv_run_verdict(run)] : NULL, "summary",
                             summary_json(run), "backend", suite->backend, "seed",
                             kv_json_unsigned(suite->seed), "labels",
                             suite->labels ? json_incref(suite->labels) : json_object(), "total",
                             (json_int_t)total_of(run), "counts", counts_json(run), "env",
                             environment_json(&ticket->jobs->settings.environment), "created_at",
                             kv_json_time(ticket->created_ms), "finished_at",
                             kv_json_time(ended ? ticket->finished_ms : 0));
    if (*suite->run_key)
        json_object_set_new(json, "run_key", json_string(suite->run_key));
    if (*suite->run_key || suite->shard_count > 1)
        json_object_set_new(json, "shard",
                            json_sprintf("%d/%d", suite->shard_index, suite->shard_count));
    if (run->cancelled && !ended)
        json_object_set_new(json, "cancelling", json_true());
    char *text = kv_json_dump(json);
    json_decref(json);
    return text;
}

bool kv_run_put(kv_ticket *ticket, kv_db *db, kv_error *error) {
    const kv_run *run = (kv_run *)ticket;
    const kv_suite *suite = &run->suite;
    kv_label labels[KV_MAX_LABELS];
    kv_run_record record = {.id = ticket->id,
                            .created_ms = ticket->created_ms,
                            .state = kv_state_names[ticket->saving_state],
                            .verdict = run->saving_verdict,
                            .name = suite->name,
                            .backend = suite->backend,
                            .host = ticket->jobs->settings.environment.host,
                            .target = ticket->jobs->settings.environment.target,
                            .labels = labels,
                            .label_count = kv_labels_list(suite->labels, labels),
                            .run_key = *suite->run_key ? suite->run_key : NULL,
                            .shard_index = suite->shard_index,
                            .shard_count = suite->shard_count,
                            .document = kv_state_is_final(ticket->saving_state)
                                            ? ticket->document
                                            : run->saving_document,
                            .request = run->suite_text};
    return kv_db_put_run(db, &record, error);
}
