/* A run's changes, and its JUnit report. */
#include "daemon/http/history/handlers.h"

#include "daemon/http/history/question.h"
#include "daemon/wire/history/junit.h"

#include <stdlib.h>

typedef struct {
    const char *run_id, *baseline_id;
    char previous[KV_UUID_SIZE];
    kv_draft lists[KV_CHANGE_KINDS];
} comparison;

static void add_change(void *context, int kind, const char *item) {
    FILE *list = ((comparison *)context)->lists[kind].out;
    fprintf(list, "%s%s", ftello(list) ? "," : "", item);
}

static bool compare(kv_db *db, void *context, kv_error *error) {
    comparison *self = context;
    if (!kv_db_require_run(db, self->run_id, error))
        return false;
    if (self->baseline_id) {
        if (!kv_db_require_run(db, self->baseline_id, error))
            return false;
    } else {
        if (!kv_db_previous_run(db, self->run_id, self->previous, error))
            return false;
        self->baseline_id = *self->previous ? self->previous : NULL;
    }
    return kv_db_changes(db, self->run_id, self->baseline_id, add_change, self, error);
}

void kv_serve_changes(kv_exchange *exchange) {
    kv_id_text baseline;
    comparison self = {.run_id = kv_exchange_capture(exchange, 0),
                       .baseline_id =
                           kv_read_run_id(kv_exchange_query(exchange, "baseline", 0), baseline)};
    for (int kind = 0; kind < KV_CHANGE_KINDS; kind++)
        kv_draft_open(&self.lists[kind]);
    kv_error error;
    bool read = kv_exchange_read(exchange, compare, &self, &error);

    kv_draft reply; /* it is sent only if both ids are stored ones, which need no escaping */
    kv_draft_open(&reply);
    fprintf(reply.out, "{\"run\":\"%s\",\"baseline\":", self.run_id);
    if (self.baseline_id)
        fprintf(reply.out, "\"%s\"", self.baseline_id);
    else
        fputs("null", reply.out);
    for (int kind = 0; kind < KV_CHANGE_KINDS; kind++) {
        char *items = kv_draft_close(&self.lists[kind]);
        fprintf(reply.out, ",\"%s\":[%s]", kv_change_kinds[kind], items);
        free(items);
    }
    fputs("}\n", reply.out);
    kv_draft_send(&reply, exchange, "application/json", read ? NULL : &error);
}

typedef struct {
    const char *run_id;
    json_t *run;
    kv_junit report;
} junit_reading;

static void add_job(void *context, const char *document) {
    json_t *job = kv_stored_json(document);
    kv_junit_add_job(context, job);
    json_decref(job);
}

static bool read_junit(kv_db *db, void *context, kv_error *error) {
    junit_reading *self = context;
    char *document = kv_db_run_document(db, self->run_id, error);
    if (!document)
        return false;
    self->run = kv_stored_json(document);
    free(document);
    return kv_db_run_jobs(db, self->run_id, add_job, &self->report, error);
}

void kv_serve_junit(kv_exchange *exchange) {
    kv_draft cases, reply;
    kv_draft_open(&cases);
    junit_reading self = {.run_id = kv_exchange_capture(exchange, 0), .report.cases = cases.out};
    kv_error error;
    bool read = kv_exchange_read(exchange, read_junit, &self, &error);
    kv_junit_add_gaps(&self.report, self.run);
    char *text = kv_draft_close(&cases);
    kv_draft_open(&reply);
    kv_junit_write(reply.out, &self.report, self.run, text);
    free(text);
    json_decref(self.run);
    kv_draft_send(&reply, exchange, "application/xml", read ? NULL : &error);
}
