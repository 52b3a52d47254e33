/* A job's tensors, probes and reports. */
#include "daemon/base/memory.h"
#include "daemon/http/routes.h"
#include "daemon/jobs/download.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/shrinking.h"
#include "daemon/jobs/upload.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PROBES_BUNDLED = 1000 };

static const char BYTES[] = "application/octet-stream";

static bool read_number(const char *text, int *number) {
    size_t digits = strspn(text, "0123456789");
    *number = (int)strtol(text, NULL, 10);
    return digits && !text[digits] && digits <= KV_PROBE_DIGITS;
}

/* The number after "probes/", which a path may lack. */
static bool read_probe(const kv_exchange *exchange, int *probe, kv_error *error) {
    *probe = KV_NO_PROBE;
    return !strstr(kv_exchange_pattern(exchange), "/probes/") ||
           read_number(kv_exchange_capture(exchange, 1), probe) ||
           kv_fail(error, KV_NOT_FOUND, "a probe is named by its number, from 0");
}

static bool read_tensor(const kv_exchange *exchange, int probe, int *tensor, bool *as_npy,
                        kv_error *error) {
    static const char *const folders[] = {"inputs/", "outputs/", "expected/", ""};
    const char *const *folder = folders;
    while (!strstr(kv_exchange_pattern(exchange), *folder))
        folder++;
    char leaf[48];
    snprintf(leaf, sizeof leaf, "%s%s", *folder,
             kv_exchange_capture(exchange, probe == KV_NO_PROBE ? 1 : 2));
    char *suffix = strchrnul(leaf, '.');
    *as_npy = strcmp(suffix, ".npy") == 0;
    if (*as_npy)
        *suffix = '\0';
    return kv_tensor_find(leaf, tensor, error);
}

static bool open_job(kv_exchange *exchange, kv_stored_job *job, kv_error *error) {
    return kv_stored_job_open(job, kv_exchange_services(exchange)->jobs,
                              kv_exchange_capture(exchange, 0), error);
}

static bool open_tensor(kv_exchange *exchange, kv_stored_job *job, int *tensor, bool *as_npy,
                        kv_error *error) {
    int probe;
    return open_job(exchange, job, error) && read_probe(exchange, &probe, error) &&
           read_tensor(exchange, probe, tensor, as_npy, error) &&
           kv_stored_job_choose(job, probe, error);
}

static void send_download(kv_download *download, const kv_error *error) {
    if (error)
        kv_reply_error(download->client, error);
    else
        kv_reply_borrowed(download->client, BYTES, download->bytes.bytes, download->bytes.size);
}

static void start_download(kv_exchange *exchange) {
    kv_download_start(kv_exchange_kept(exchange));
}

static void release_download(void *download) {
    kv_download_close(download);
    free(download);
}

static kv_download *new_download(kv_exchange *exchange) {
    kv_download *download = kv_allocate(1, sizeof *download);
    download->ready = send_download;
    download->client = exchange;
    kv_exchange_keep(exchange, download, release_download);
    return download;
}

static void get_tensor(kv_exchange *exchange) {
    kv_download *download = new_download(exchange);
    kv_error error;
    kv_file_range stored;
    int probe;
    if (!open_job(exchange, &download->job, &error) || !read_probe(exchange, &probe, &error) ||
        !read_tensor(exchange, probe, &download->tensor, &download->as_npy, &error) ||
        !kv_download_prepare(download, probe, &stored, &error))
        kv_reply_error(exchange, &error);
    else if (stored.file >= 0)
        kv_reply_range(exchange, BYTES, stored);
    else
        kv_exchange_defer(exchange, KV_ON_LOOP, start_download);
}

static bool read_range_of_probes(const kv_exchange *exchange, int *first, int *count,
                                 kv_error *error) {
    const char *first_text = kv_exchange_query(exchange, "probe", 0),
               *count_text = kv_exchange_query(exchange, "count", 0);
    *first = KV_NO_PROBE;
    *count = 1;
    if (first_text && !read_number(first_text, first))
        return kv_invalid(error, "", "?probe= takes a probe's number, from 0");
    return !count_text ||
           (first_text && read_number(count_text, count) && *count > 0 &&
            *count <= MOST_PROBES_BUNDLED) ||
           kv_invalid(error, "", "?count= goes with ?probe=, and takes a number from 1 to %d",
                      MOST_PROBES_BUNDLED);
}

static void get_bundle(kv_exchange *exchange) {
    kv_download *download = new_download(exchange);
    kv_error error;
    int first, count;
    if (open_job(exchange, &download->job, &error) &&
        read_range_of_probes(exchange, &first, &count, &error) &&
        kv_download_prepare_bundle(download, first, count, &error))
        kv_exchange_defer(exchange, KV_ON_LOOP, start_download);
    else
        kv_reply_error(exchange, &error);
}

static void get_probes(kv_exchange *exchange) {
    kv_stored_job job;
    kv_error error;
    char *probes = open_job(exchange, &job, &error) ? kv_stored_job_probes(&job, &error) : NULL;
    kv_stored_job_close(&job);
    if (probes)
        kv_reply_json_text(exchange, probes);
    else
        kv_reply_error(exchange, &error);
}

static void get_shrink_step(kv_exchange *exchange) {
    kv_stored_job job;
    kv_error error;
    const char *answers = kv_exchange_query(exchange, "failed", 0);
    char *step = open_job(exchange, &job, &error)
                     ? kv_shrink_step(&job, answers ? answers : "", &error)
                     : NULL;
    kv_stored_job_close(&job);
    if (step)
        kv_reply_json_text(exchange, step);
    else
        kv_reply_error(exchange, &error);
}

static void answer_upload(kv_exchange *exchange, bool completes_job) {
    kv_jobs *jobs = kv_exchange_services(exchange)->jobs;
    const char *id = kv_exchange_capture(exchange, 0);
    kv_caller caller;
    kv_error error;
    if (!kv_caller_of(exchange, &caller, &error)) {
        kv_reply_error(exchange, &error);
    } else if (completes_job) {
        kv_jobs_proceed(jobs, id, &caller);
    } else {
        caller.wait_s = 0;
        kv_jobs_watch(jobs, KV_JOB, id, &caller);
    }
}

static void answer_last_upload(kv_exchange *exchange) {
    answer_upload(exchange, true);
}

static void answer_earlier_upload(kv_exchange *exchange) {
    answer_upload(exchange, false);
}

static void end_upload(kv_exchange *exchange, kv_stored_job *job, const kv_error *error) {
    if (error)
        kv_reply_error(exchange, error);
    else
        kv_exchange_defer(exchange, KV_ON_LOOP,
                          kv_upload_is_complete(job) ? answer_last_upload : answer_earlier_upload);
    kv_stored_job_close(job);
}

static void precheck_tensor(kv_exchange *exchange) {
    kv_stored_job job;
    kv_error error;
    int tensor = 0;
    bool as_npy;
    if (!open_tensor(exchange, &job, &tensor, &as_npy, &error) ||
        !kv_upload_is_plausible(&job, tensor, kv_exchange_declared_size(exchange), &error))
        kv_reply_error(exchange, &error);
    kv_stored_job_close(&job);
}

static void put_tensor(kv_exchange *exchange) {
    kv_stored_job job = {0};
    kv_caller caller;
    kv_error error;
    int tensor = 0;
    bool as_npy = false;
    bool stored = kv_caller_of(exchange, &caller, &error) &&
                  open_tensor(exchange, &job, &tensor, &as_npy, &error) &&
                  kv_upload_tensor(&job, tensor, kv_exchange_body_file(exchange), as_npy, &error);
    kv_scratch_discard(kv_exchange_body_file(exchange));
    end_upload(exchange, &job, stored ? NULL : &error);
}

static void precheck_bundle(kv_exchange *exchange) {
    kv_stored_job job;
    kv_error error;
    if (!open_job(exchange, &job, &error))
        kv_reply_error(exchange, &error);
    kv_stored_job_close(&job);
}

static void put_bundle(kv_exchange *exchange) {
    kv_stored_job job = {0};
    kv_caller caller;
    kv_error error;
    bool stored = kv_caller_of(exchange, &caller, &error) && open_job(exchange, &job, &error) &&
                  kv_upload_bundle(&job, kv_exchange_body_file(exchange), &error);
    kv_scratch_discard(kv_exchange_body_file(exchange));
    end_upload(exchange, &job, stored ? NULL : &error);
}

static void post_report(kv_exchange *exchange) {
    kv_stored_job job = {0};
    kv_caller caller;
    kv_error error;
    int probe;
    size_t size;
    const char *body = kv_exchange_body(exchange, &size);
    bool stored = kv_caller_of(exchange, &caller, &error) && open_job(exchange, &job, &error) &&
                  read_probe(exchange, &probe, &error) &&
                  (probe == KV_NO_PROBE || kv_stored_job_choose(&job, probe, &error)) &&
                  kv_upload_report(&job, body, size, &error);
    end_upload(exchange, &job, stored ? NULL : &error);
}

#define TENSOR_ROUTES(path)                                                                        \
    {"GET", path, get_tensor, .pool = KV_ON_READER}, {                                             \
        "PUT", path, put_tensor, KV_ON_DISK, "wait", .spooled = true, .precheck = precheck_tensor  \
    }

const kv_route kv_tensor_routes[] = {
    {"GET", "/v1/jobs/{}/probes", get_probes, .pool = KV_ON_READER},
    {"POST", "/v1/jobs/{}/report", post_report, KV_ON_DISK, .query = "wait"},
    {"POST", "/v1/jobs/{}/probes/{}/report", post_report, KV_ON_DISK, .query = "wait"},
    {"GET", "/v1/jobs/{}/shrink", get_shrink_step, KV_ON_READER, .query = "failed"},
    {"GET", "/v1/jobs/{}/bundle", get_bundle, KV_ON_READER, .query = "probe count"},
    {"PUT", "/v1/jobs/{}/bundle", put_bundle, KV_ON_DISK, "wait", .spooled = true,
     .precheck = precheck_bundle},
    TENSOR_ROUTES("/v1/jobs/{}/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/inputs/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/outputs/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/expected/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/probes/{}/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/probes/{}/inputs/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/probes/{}/outputs/{}"),
    TENSOR_ROUTES("/v1/jobs/{}/probes/{}/expected/{}"),
    {0},
};
