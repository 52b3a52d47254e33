/* A run's changes, and its JUnit report. */
#include "daemon/http/history/handlers.h"

#include "daemon/http/history/question.h"
#include "daemon/wire/history/junit.h"

#include <stdlib.h>

typedef struct {
    const char *run_id, *baseline_id;
    char previous[KV_UUID_SIZE];
    kv_writer lists[KV_CHANGE_KINDS];
} comparison;

static void add_change(void *context, int kind, const char *item) {
    kv_write_verbatim(&((comparison *)context)->lists[kind], NULL, item);
}

static bool compare(kv_db *db, void *context, kv_error *error) {
    comparison *self = context;
    if (!kv_db_require_run(db, self->run_id, error))
        return false;
    bool is_chosen = self->baseline_id;
    if (is_chosen) {
        if (!kv_db_require_run(db, self->baseline_id, error))
            return false;
    } else {
        if (!kv_db_previous_run(db, self->run_id, self->previous, error))
            return false;
        self->baseline_id = *self->previous ? self->previous : NULL;
    }
    return kv_db_changes(db, self->run_id, self->baseline_id, !is_chosen, add_change, self, error);
}

void kv_serve_changes(kv_exchange *exchange) {
    kv_id_text baseline;
    comparison self = {.run_id = kv_exchange_capture(exchange, 0),
                       .baseline_id =
                           kv_read_run_id(kv_exchange_query(exchange, "baseline", 0), baseline)};
    for (int kind = 0; kind < KV_CHANGE_KINDS; kind++)
        kv_begin_list(&self.lists[kind], NULL);
    kv_error error;
    bool read = kv_exchange_read(exchange, compare, &self, &error);

    kv_writer reply = {0};
    kv_begin_object(&reply, NULL);
    kv_write_text(&reply, "run", self.run_id);
    kv_write_text(&reply, "baseline", self.baseline_id);
    for (int kind = 0; kind < KV_CHANGE_KINDS; kind++) {
        kv_end_list(&self.lists[kind]);
        char *items = kv_writer_finish(&self.lists[kind]);
        kv_write_verbatim(&reply, kv_change_kinds[kind], items);
        free(items);
    }
    kv_end_object(&reply);
    kv_json_send(&reply, exchange, read ? NULL : &error);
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
    kv_text_buffer cases, reply;
    kv_text_buffer_open(&cases);
    junit_reading self = {.run_id = kv_exchange_capture(exchange, 0), .report.cases = cases.out};
    kv_error error;
    bool read = kv_exchange_read(exchange, read_junit, &self, &error);
    kv_junit_add_gaps(&self.report, self.run);
    char *text = kv_text_buffer_close(&cases);
    kv_text_buffer_open(&reply);
    kv_junit_write(reply.out, &self.report, self.run, text);
    free(text);
    json_decref(self.run);
    kv_text_buffer_send(&reply, exchange, "application/xml", read ? NULL : &error);
}
