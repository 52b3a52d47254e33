/* The history routes' handlers, and what they share. */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/store/store.h"

kv_handler kv_serve_job_list, kv_serve_run_list, kv_serve_case_list, kv_serve_counts;
kv_handler kv_serve_failures, kv_serve_changes, kv_serve_junit;
kv_handler kv_serve_target_list, kv_serve_slowdown_list, kv_serve_morning;
kv_handler kv_serve_waiver_list, kv_serve_retirement_list, kv_serve_acceptance_list;
kv_handler kv_serve_new_ruling, kv_serve_ruling, kv_serve_renewal, kv_serve_withdrawal;
kv_handler kv_serve_export, kv_serve_import, kv_serve_backup, kv_serve_metrics;

/* Text that is written into memory. */
typedef struct {
    FILE *out;
    char *text; /* once `out` is closed */
    size_t size;
} kv_text_buffer;

/* The buffer must not move until it is closed. */
void kv_text_buffer_open(kv_text_buffer *buffer);

/* Gives the text, which is the caller's to free. */
char *kv_text_buffer_close(kv_text_buffer *buffer);

/* Closes it and replies with it or, given one, with the error. */
void kv_text_buffer_send(kv_text_buffer *buffer, kv_exchange *exchange, const char *type,
                         const kv_error *error);

/* The same for JSON. */
void kv_json_send(kv_writer *out, kv_exchange *exchange, const kv_error *error);

/* NULL, which reads as an object with no members, if the document is damaged. */
json_t *kv_stored_json(const char *text);

/* Off the loop: blocks while a reader does the work. */
bool kv_exchange_read(kv_exchange *exchange, kv_store_work *work, void *context, kv_error *error);
