/* Lists, as a page of JSON or as CSV, and the morning's report. */
#include "daemon/http/history/handlers.h"

#include "daemon/base/memory.h"
#include "daemon/http/history/cursor.h"
#include "daemon/http/history/question.h"
#include "daemon/store/rulings.h"
#include "daemon/wire/history/csv.h"

#include <stdlib.h>

enum { DEFAULT_PAGE = 100, DEFAULT_GROUPS = 100000 };

/* A page ends with the item that takes it past this. A page of counts has far more items. */
enum { PAGE_BYTES = 4 << 20, GROUPS_BYTES = 16 << 20 };

static const char csv_type[] = "text/csv; charset=utf-8";

typedef struct {
    kv_stream stream;
    kv_store *store;
    const char *name;
    kv_list *list;
    kv_question question;
    kv_page page;
    const kv_csv_column *columns;
    kv_csv_column group_columns[KV_MAX_GROUP_KEYS + KV_VERDICT_END];
    kv_writer json;
    FILE *out; /* for CSV */
    off_t most_bytes;
    bool started;
} listing;

static void write_json(void *context, const char *item) {
    listing *self = context;
    kv_write_verbatim(&self->json, NULL, item);
    self->page.full = (off_t)self->json.used >= self->most_bytes;
}

static void write_csv(void *context, const char *item) {
    listing *self = context;
    json_t *json = kv_stored_json(item);
    kv_csv_row(self->out, self->columns, json);
    json_decref(json);
    self->page.full = ftello(self->out) >= self->most_bytes;
}

static bool read_page(kv_db *db, void *context, kv_error *error) {
    listing *self = context;
    self->page.full = false;
    return self->list(db, &self->question.filter, &self->page, error);
}

static bool write_csv_page(listing *self, FILE *out, kv_error *error) {
    if (!self->started)
        kv_csv_heading(out, self->columns);
    self->started = true;
    self->out = out;
    return kv_store_read_now(self->store, read_page, self, error);
}

static kv_stream_step next_csv_page(kv_stream *stream, FILE *piece) {
    listing *self = (listing *)stream;
    if (!write_csv_page(self, piece, &(kv_error){0}))
        return KV_STREAM_FAILED;
    return self->page.cursor ? KV_STREAM_MORE : KV_STREAM_END;
}

static void release(kv_stream *stream) {
    kv_question_free(&((listing *)stream)->question);
    free(stream);
}

static kv_cursor next_cursor(const listing *self) {
    return kv_cursor_write(self->name, &self->question.filter, self->page.cursor);
}

static void send_csv_page(listing *self, kv_exchange *exchange) {
    kv_text_buffer buffer;
    kv_error error;
    kv_text_buffer_open(&buffer);
    bool read = write_csv_page(self, buffer.out, &error);
    if (read && self->page.cursor)
        kv_reply_header(exchange, "Next-Cursor", next_cursor(self).text);
    kv_text_buffer_send(&buffer, exchange, csv_type, read ? NULL : &error);
}

static void send_json_page(listing *self, kv_exchange *exchange) {
    kv_writer *out = &self->json;
    kv_error error;
    kv_begin_object(out, NULL);
    kv_begin_list(out, "items");
    bool read = kv_store_read_now(self->store, read_page, self, &error);
    kv_end_list(out);
    kv_cursor next = next_cursor(self);
    kv_write_text(out, "next", self->page.cursor ? next.text : NULL);
    kv_end_object(out);
    kv_json_send(out, exchange, read ? NULL : &error);
}

static const kv_csv_column *columns_of_groups(listing *self) {
    kv_csv_column *column = self->group_columns;
    for (int i = 0; i < self->question.filter.group_key_count; i++)
        column++->name = self->question.filter.group_keys[i];
    for (int verdict = KV_PASS; verdict < KV_VERDICT_END; verdict++)
        column++->name = kv_verdict_names[verdict];
    return self->group_columns;
}

static const char *look_up(const void *exchange, const char *name, int index) {
    return kv_exchange_query(exchange, name, index);
}

/* Without `columns`, they are the groups'. `run_id` is the path's, if it has one. */
static void serve(kv_exchange *exchange, const char *name, kv_list *list,
                  const kv_csv_column *columns, const char *run_id) {
    listing *self = kv_allocate(1, sizeof *self);
    kv_question *question = &self->question;
    kv_error error;
    int64_t place;
    self->store = kv_exchange_services(exchange)->store;
    if (!kv_question_read(look_up, exchange, question, &error) ||
        !kv_cursor_read(name, &question->filter, question->cursor, &place, &error) ||
        !kv_question_resolve(question, self->store, &error)) {
        release(&self->stream);
        kv_reply_error(exchange, &error);
        return;
    }
    int usual = !columns ? DEFAULT_GROUPS : question->csv ? KV_MAX_PAGE : DEFAULT_PAGE;
    self->stream = (kv_stream){next_csv_page, release};
    self->name = name;
    self->list = list;
    self->columns = columns ? columns : columns_of_groups(self);
    self->page = (kv_page){question->limit ? (int)question->limit : usual, place,
                           question->csv ? write_csv : write_json, self, false};
    self->most_bytes = columns ? PAGE_BYTES : GROUPS_BYTES;
    if (run_id) {
        question->filter.run_id = run_id;
    } else if (question->csv && !question->limit) {
        kv_reply_stream(exchange, csv_type, &self->stream);
        return;
    }
    (question->csv ? send_csv_page : send_json_page)(self, exchange);
    release(&self->stream);
}

void kv_serve_job_list(kv_exchange *exchange) {
    serve(exchange, "jobs", kv_db_list_jobs, kv_job_columns, NULL);
}

void kv_serve_run_list(kv_exchange *exchange) {
    serve(exchange, "runs", kv_db_list_runs, kv_run_columns, NULL);
}

void kv_serve_case_list(kv_exchange *exchange) {
    serve(exchange, "cases", kv_db_list_cases, kv_case_columns, NULL);
}

void kv_serve_target_list(kv_exchange *exchange) {
    static const kv_csv_column no_csv[] = {{0}};
    serve(exchange, "targets", kv_db_list_targets, no_csv, NULL);
}

void kv_serve_waiver_list(kv_exchange *exchange) {
    serve(exchange, "waivers", kv_db_list_waivers, kv_ruling_columns, NULL);
}

void kv_serve_retirement_list(kv_exchange *exchange) {
    serve(exchange, "retirements", kv_db_list_retirements, kv_ruling_columns, NULL);
}

void kv_serve_acceptance_list(kv_exchange *exchange) {
    serve(exchange, "acceptances", kv_db_list_acceptances, kv_ruling_columns, NULL);
}

void kv_serve_slowdown_list(kv_exchange *exchange) {
    serve(exchange, "slowdowns", kv_db_list_slowdowns, kv_slowdown_columns, NULL);
}

void kv_serve_counts(kv_exchange *exchange) {
    serve(exchange, "counts", kv_db_list_counts, NULL, NULL);
}

void kv_serve_failures(kv_exchange *exchange) {
    serve(exchange, "failures", kv_db_list_failures, kv_failure_columns,
          kv_exchange_capture(exchange, 0));
}

typedef struct {
    kv_question question;
    kv_writer out;
} morning;

static void write_part(void *out, const char *name, const char *json) {
    kv_write_verbatim(out, name, json);
}

static bool read_morning(kv_db *db, void *context, kv_error *error) {
    morning *self = context;
    return kv_db_morning(db, &self->question.filter, write_part, &self->out, error);
}

void kv_serve_morning(kv_exchange *exchange) {
    morning self = {0};
    kv_error error;
    kv_begin_object(&self.out, NULL);
    bool read =
        kv_question_read(look_up, exchange, &self.question, &error) &&
        kv_question_resolve(&self.question, kv_exchange_services(exchange)->store, &error) &&
        kv_exchange_read(exchange, read_morning, &self, &error);
    kv_end_object(&self.out);
    kv_question_free(&self.question);
    kv_json_send(&self.out, exchange, read ? NULL : &error);
}
