/* A run's document and row. */
#include "daemon/base/text.h"
#include "daemon/jobs/labels.h"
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
    int64_t total = run->unexpanded + run->roster.members;
    for (int which = 0; which < KV_COUNT_END; which++)
        total += run->counts[which];
    return total;
}

static void write_summary(kv_writer *out, const kv_run *run) {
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
    kv_write_text(out, "summary", text);
}

static void write_counts(kv_writer *out, const kv_run *run) {
    kv_write_integer(out, "total", total_of(run));
    kv_begin_object(out, "counts");
    for (int which = 0; which < KV_COUNT_END; which++)
        kv_write_integer(out, kv_count_names[which], run->counts[which]);
    kv_end_object(out);
}

static void write_suite(kv_writer *out, const kv_suite *suite) {
    kv_write_text(out, "backend", suite->backend);
    kv_write_unsigned(out, "seed", suite->seed);
    if (suite->labels)
        kv_write_json(out, "labels", suite->labels);
    else
        kv_write_verbatim(out, "labels", "{}");
}

static void write_shard(kv_writer *out, const kv_suite *suite) {
    char shard[32] = "";
    if (*suite->run_key || suite->shard_count > 1)
        snprintf(shard, sizeof shard, "%d/%d", suite->shard_index, suite->shard_count);
    kv_write_known(out, "run_key", suite->run_key);
    kv_write_known(out, "shard", shard);
    if (suite->sharded)
        kv_write_flag(out, "sharded", true);
}

char *kv_run_document(const kv_run *run, kv_state state, kv_wish wish) {
    const kv_ticket *ticket = &run->ticket;
    bool ended = kv_state_is_final(state);
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_write_text(&out, "id", ticket->id);
    kv_write_text(&out, "name", run->suite.name);
    kv_write_text(&out, "state", kv_state_names[state]);
    kv_write_text(&out, "verdict", ended ? kv_verdict_names[kv_run_verdict(run)] : NULL);
    write_summary(&out, run);
    write_suite(&out, &run->suite);
    write_counts(&out, run);
    kv_write_environment(&out, &ticket->jobs->settings.environment, NULL);
    kv_write_time(&out, "created_at", ticket->created_ms);
    kv_write_time(&out, "finished_at", ended ? ticket->finished_ms : 0);
    write_shard(&out, &run->suite);
    if ((run->cancelled || wish == KV_WISH_TO_CANCEL) && !ended)
        kv_write_flag(&out, "cancelling", true);
    kv_end_object(&out);
    return kv_writer_finish(&out);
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
                            .sharded = suite->sharded,
                            .document = kv_state_is_final(ticket->saving_state)
                                            ? ticket->document
                                            : run->saving_document,
                            .request = run->suite_text};
    return kv_db_put_run(db, &record, error);
}
