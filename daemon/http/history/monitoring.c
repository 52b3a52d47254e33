/* /metrics: the queue's figures, taken on the loop, and then the store's. */
#include "daemon/http/history/handlers.h"

#include "daemon/base/memory.h"
#include "daemon/jobs/load.h"
#include "daemon/store/query.h"
#include "daemon/wire/history/metrics.h"

#include <stdlib.h>

typedef struct {
    kv_exchange *exchange;
    kv_text_buffer buffer;
    const char *last_name;
} scrape;

static const char *const no_labels[] = {NULL};

static void write_gauge(FILE *out, const char *name, const char *help, double value) {
    kv_metrics_describe(out, name, "gauge", help);
    kv_metrics_sample(out, name, no_labels, value);
}

static void write_queue(FILE *out, const kv_load *load) {
    static const char name[] = "keval_jobs_in_progress";
    const int64_t counts[] = {load->queued, load->running, load->awaiting_upload};
    kv_metrics_describe(out, name, "gauge", "Jobs that have not finished, by state.");
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        kv_metrics_sample(out, name, (const char *[]){"state", kv_state_names[i], NULL},
                          (double)counts[i]);
    write_gauge(out, "keval_memory_reserved_bytes", "Memory that running jobs have reserved.",
                (double)load->memory_reserved);
    write_gauge(out, "keval_memory_limit_bytes", "Memory that jobs may reserve in all.",
                (double)load->memory_limit);
}

static void write_latency(FILE *out, const kv_load *load) {
    kv_metrics_describe(out, "keval_job_duration_seconds", "histogram",
                        "From when a job could run until its verdict was on disk.");
    double count = 0;
    for (int i = 0; i < KV_LATENCY_BUCKETS; i++) {
        char edge[32] = "+Inf";
        if (i + 1 < KV_LATENCY_BUCKETS)
            snprintf(edge, sizeof edge, "%g", kv_latency_edges[i]);
        count += (double)load->latency_counts[i];
        kv_metrics_sample(out, "keval_job_duration_seconds_bucket",
                          (const char *[]){"le", edge, NULL}, count);
    }
    kv_metrics_sample(out, "keval_job_duration_seconds_sum", no_labels, load->latency_sum_s);
    kv_metrics_sample(out, "keval_job_duration_seconds_count", no_labels, count);
}

static void write_figure(void *context, const kv_figure *figure) {
    scrape *self = context;
    if (figure->name != self->last_name)
        kv_metrics_describe(self->buffer.out, figure->name, figure->type, figure->help);
    self->last_name = figure->name;
    kv_metrics_sample(self->buffer.out, figure->name, figure->labels, figure->value);
}

static bool read_figures(kv_db *db, void *context, kv_error *error) {
    return kv_db_figures(db, write_figure, context, error);
}

static void send_figures(void *context, const kv_error *error) {
    scrape *self = context;
    kv_text_buffer_send(&self->buffer, self->exchange, "text/plain; version=0.0.4; charset=utf-8",
                        error);
    free(self);
}

void kv_serve_metrics(kv_exchange *exchange) {
    const kv_services *services = kv_exchange_services(exchange);
    scrape *self = kv_allocate(1, sizeof *self);
    kv_load load = kv_jobs_load(services->jobs);
    self->exchange = exchange;
    kv_text_buffer_open(&self->buffer);
    write_queue(self->buffer.out, &load);
    write_latency(self->buffer.out, &load);
    write_gauge(self->buffer.out, "keval_database_writable",
                "1, or 0 while the disk refuses the database's writes.",
                kv_store_is_writable(services->store, &(kv_error){0}));
    kv_store_read(services->store, read_figures, send_figures, self);
}
