/* Export and backup. */
#include "daemon/http/history/handlers.h"

#include "daemon/base/memory.h"
#include "daemon/http/history/question.h"
#include "daemon/jobs/backup.h"
#include "daemon/jobs/jobs.h"
#include "daemon/store/rulings.h"
#include "daemon/store/transfer.h"
#include "daemon/wire/history/export.h"

#include <stdlib.h>
#include <strings.h>

/* Each piece is a transaction of its own, so a slow client holds nothing up. */
typedef struct {
    kv_stream stream;
    kv_store *store;
    kv_export progress;
    char *run_id;
    FILE *out;
    bool begun;
    kv_export_kind ruling_kind; /* of those being written */
    int64_t count;
} export_stream;

static void begin(export_stream *self, bool has_rulings) {
    if (!self->begun)
        kv_export_begin(self->out, has_rulings);
    self->begun = true;
}

static void add_record(void *context, bool is_run, const char *document) {
    export_stream *self = context;
    kv_export_add(self->out, is_run ? KV_EXPORTED_RUN : KV_EXPORTED_JOB, document);
    self->count++;
}

static void add_ruling(void *context, const char *document) {
    export_stream *self = context;
    begin(self, true);
    kv_export_add(self->out, self->ruling_kind, document);
    self->count++;
}

static bool add_rulings(kv_db *db, export_stream *self, kv_error *error) {
    for (kv_ruling_kind kind = 0; kind < KV_RULING_END; kind++) {
        self->ruling_kind = KV_EXPORTED_RULING + kind;
        if (!kv_db_export_rulings(db, kind, add_ruling, self, error))
            return false;
    }
    return true;
}

/* The rulings go first, as the header depends on them. One run's export has none. */
static bool read_slice(kv_db *db, void *context, kv_error *error) {
    export_stream *self = context;
    if (!self->begun && !self->run_id && !add_rulings(db, self, error))
        return false;
    begin(self, false);
    return kv_db_export(db, &self->progress, add_record, self, error);
}

static kv_stream_step next_piece(kv_stream *stream, FILE *piece) {
    export_stream *self = (export_stream *)stream;
    self->out = piece;
    if (!kv_store_read_now(self->store, read_slice, self, &(kv_error){0}))
        return KV_STREAM_FAILED;
    if (!self->progress.done)
        return KV_STREAM_MORE;
    kv_export_end(piece, self->count);
    return KV_STREAM_END;
}

static void release(kv_stream *stream) {
    free(((export_stream *)stream)->run_id);
    free(stream);
}

static bool require_run(kv_db *db, void *run_id, kv_error *error) {
    return kv_db_require_run(db, run_id, error);
}

void kv_serve_export(kv_exchange *exchange) {
    kv_id_text id;
    const char *given = kv_exchange_query(exchange, "run", 0);
    /* An empty id, as from an unset variable, must not stand for the whole history. */
    const char *run_id = given && !*given ? given : kv_read_run_id(given, id);
    kv_error error;
    if (run_id && !kv_exchange_read(exchange, require_run, (void *)run_id, &error)) {
        kv_reply_error(exchange, &error);
        return;
    }
    export_stream *self = kv_allocate(1, sizeof *self);
    self->stream = (kv_stream){next_piece, release};
    self->store = kv_exchange_services(exchange)->store;
    self->progress.run_id = self->run_id = run_id ? kv_duplicate(run_id) : NULL;
    kv_reply_stream(exchange, "application/x-ndjson", &self->stream);
}

static bool read_tensors_flag(const kv_exchange *exchange, bool *wanted, kv_error *error) {
    const char *text = kv_exchange_query(exchange, "tensors", 0);
    *wanted = !text || !*text || strcasecmp(text, "true") == 0;
    return *wanted || strcasecmp(text, "false") == 0 ||
           kv_invalid(error, "", "?tensors= is true or false, not \"%.32s\"", text);
}

/* The copy is made on the daemon's disk first, so its snapshot doesn't wait on the client. */
void kv_serve_backup(kv_exchange *exchange) {
    const kv_services *services = kv_exchange_services(exchange);
    kv_error error;
    bool with_files;
    int descriptor = -1;
    if (read_tensors_flag(exchange, &with_files, &error))
        descriptor =
            kv_backup_make(services->store, kv_jobs_spool(services->jobs), with_files, &error);
    if (descriptor < 0) {
        kv_reply_error(exchange, &error);
        return;
    }
    kv_reply_header(exchange, "Content-Disposition", "attachment; filename=\"keval.db\"");
    kv_reply_file(exchange, "application/vnd.sqlite3", descriptor);
}
