#include "tests/fuzz/targets.h"

#include "daemon/backend/outcome.h"
#include "daemon/base/memory.h"
#include "daemon/http/history/question.h"
#include "daemon/jobs/bundle.h"
#include "daemon/judge/judge.h"
#include "daemon/wire/document.h"
#include "daemon/wire/history/export.h"
#include "daemon/wire/npy.h"
#include "daemon/wire/problem.h"
#include "daemon/wire/report.h"
#include "daemon/wire/suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void kv_fuzz_require(bool holds, const char *promise, const char *evidence) {
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s: %s\n", promise, evidence);
    abort();
}

/* Takes `json`, and gives what a client would parse from it. */
static json_t *send_and_receive(json_t *json) {
    char *text = kv_json_dump(json);
    json_t *received = kv_json_parse(text, strlen(text), &(kv_error){0});
    kv_fuzz_require(json_equal(json, received), "a reply reads back", text);
    json_decref(json);
    free(text);
    return received;
}

void kv_fuzz_check_refusal(const kv_error *error) {
    kv_fuzz_require(error->kind < KV_INTERNAL && *error->detail, "a refusal says why",
                    error->detail);
    kv_writer out = {0};
    kv_write_problem(&out, error);
    char *text = kv_writer_finish(&out);
    json_t *received = kv_json_parse(text, strlen(text), &(kv_error){0});
    kv_fuzz_require(json_integer_value(json_object_get(received, "status")) == error->kind,
                    "a refusal reads back", text);
    json_decref(received);
    free(text);
}

/* Takes `text`. */
static void check_written(char *text) {
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    kv_fuzz_require(json, "a reply is JSON", text);
    json_decref(json);
    free(text);
}

static void check_replay(const kv_request *request) {
    char *first = kv_request_text(request);
    kv_request replay;
    kv_error error;
    json_t *json = kv_json_parse(first, strlen(first), &error);
    kv_fuzz_require(json && kv_request_read(json, &replay, &error) &&
                        kv_spec_validate(&replay.spec, &error),
                    error.detail, first);
    char *second = kv_request_text(&replay);
    kv_fuzz_require(strcmp(first, second) == 0, "a replay has the same spec", first);
    kv_case_id case_id = kv_case_of(&request->spec);
    kv_fuzz_require(strcmp(case_id.text, kv_case_of(&replay.spec).text) == 0,
                    "a replay has the same case", first);
    check_written(kv_job_text(&(kv_job_facts){.state = "awaiting_upload",
                                              .request = &replay,
                                              .case_id = case_id.text,
                                              .canonical = second,
                                              .environment = &(kv_environment){0}}));
    kv_request_free(&replay);
    json_decref(json);
    free(first);
    free(second);
}

static void fuzz_job(const char *bytes, size_t size) {
    kv_error error;
    kv_request request = {0};
    json_t *json = kv_json_parse(bytes, size, &error);
    if (json && kv_request_read(json, &request, &error) && kv_spec_validate(&request.spec, &error))
        check_replay(&request);
    else
        kv_fuzz_check_refusal(&error);
    if (json && !kv_report_read(json, &(kv_report){0}, &error))
        kv_fuzz_check_refusal(&error);
    kv_request_free(&request);
    json_decref(json);
}

static void fuzz_suite(const char *bytes, size_t size) {
    enum { SAMPLED_JOBS = 8 };
    kv_error error;
    kv_suite suite = {0};
    json_t *json = kv_json_parse(bytes, size, &error);
    if (!json || !kv_suite_read(json, 1, kv_spec_validate, &suite, &error))
        kv_fuzz_check_refusal(&error);
    kv_fuzz_require(suite.total_job_count <= KV_MAX_SUITE_JOBS, "a suite is within its limit", "");
    for (int64_t i = suite.job_count - 1; i >= 0; i -= 1 + suite.job_count / SAMPLED_JOBS) {
        kv_request request = {0};
        if (kv_suite_job(&suite, i, &request, &error))
            check_replay(&request);
        else
            kv_fuzz_check_refusal(&error);
        kv_request_free(&request);
    }
    kv_suite_free(&suite);
    json_decref(json);
}

static void fuzz_npy(const char *bytes, size_t size) {
    kv_error error;
    kv_npy_info info;
    if (!kv_npy_inspect(bytes, size, &info, &error)) {
        kv_fuzz_check_refusal(&error);
        return;
    }
    void *storage = kv_allocate(size - info.data_offset, 1);
    kv_dtype raw = info.item_size == 2 ? KV_BFLOAT16 : KV_FLOAT8_E5M2;
    kv_view view = {info.dtype ? info.dtype : raw, kv_layout_contiguous(&info.shape), storage};
    kv_fuzz_require(kv_npy_load(bytes, size, &view, &error), "a file fits its own header",
                    error.detail);
    free(storage);
}

static void fuzz_bundle(const char *bytes, size_t size) {
    int file = memfd_create("bundle", MFD_CLOEXEC);
    kv_fuzz_require(write(file, bytes, size) == (ssize_t)size, "the input is stored", "");
    kv_parts parts = {0};
    kv_error error;
    uint64_t end = 0;
    bool read = kv_parts_read(&parts, file, 0, &error);
    if (!read)
        kv_fuzz_check_refusal(&error);
    for (const kv_part *part = parts.at; parts.count && part < parts.at + parts.count; part++) {
        kv_fuzz_require(part->offset == end + KV_PART_HEADER, "parts follow on", part->name);
        end += kv_part_room(part->size);
    }
    kv_fuzz_require(end == (read ? size : 0), "a bundle is read whole or not at all", "");
    free(parts.at);
    close(file);
}

static void fuzz_import(const char *bytes, size_t size) {
    static char line[KV_MAX_EXPORT_LINE]; /* allocating it for each input is slow under ASan */
    kv_export_reader reader = {.file = fmemopen((void *)bytes, size, "r"), .line = line};
    kv_export_entry entry;
    kv_error error;
    off_t offset;
    bool read;
    while ((read = kv_export_next(&reader, &entry, &offset, &error)) && offset >= 0) {
        json_t *stored = kv_json_parse(entry.document, strlen(entry.document), &error);
        kv_fuzz_require(json_is_object(stored), "what is stored is an object", entry.document);
        json_decref(stored);
        kv_export_entry_free(&entry);
    }
    if (!read)
        kv_fuzz_check_refusal(&error);
    fclose(reader.file);
}

/* libmicrohttpd splits and decodes a query, so here it is NAME=VALUE pairs, each ended by a NUL. */
static const char *look_up(const void *pairs, const char *name, int index) {
    size_t length = strlen(name);
    for (const char *pair = pairs; *pair; pair += strlen(pair) + 1)
        if (strncmp(pair, name, length) == 0 && pair[length] == '=' && index-- == 0)
            return pair + length + 1;
    return NULL;
}

static void fuzz_query(const char *bytes, size_t size) {
    char *pairs = kv_allocate(size + 2, 1);
    for (size_t i = 0; i < size; i++)
        pairs[i] = bytes[i] == '&' || bytes[i] == '\n' ? '\0' : bytes[i];
    kv_question question;
    kv_error error;
    if (kv_question_read(look_up, pairs, &question, &error))
        kv_fuzz_require(question.limit <= KV_MAX_PAGE, "a page is within its limit", pairs);
    else
        kv_fuzz_check_refusal(&error);
    kv_question_free(&question);
    free(pairs);
}

/* The bytes also flip the bits of a sound reply, or few would get past its magic and its size. */
static void fuzz_runner(const char *bytes, size_t size) {
    kv_runner_reply reply = {.magic = KV_RUNNER_MAGIC, .sequence = 1};
    char sent[sizeof reply];
    memcpy(sent, &reply, sizeof sent);
    for (size_t i = 0; i < size && i < sizeof sent; i++)
        sent[i] ^= bytes[i];
    kv_call_outcome outcome = {0};
    if (kv_reply_parse(bytes, size, 1, 2, &reply) ||
        kv_reply_parse(sent, sizeof sent, 1, 2, &reply))
        kv_outcome_replied(&outcome, &reply);
    kv_fuzz_require(memchr(outcome.message, '\0', sizeof outcome.message), "a message ends", "");
    kv_fuzz_require(!outcome.hit_guard || (unsigned)outcome.fault_region < 2, "a region exists",
                    "");
    json_decref(send_and_receive(kv_json_text(outcome.message)));
}

const kv_fuzz_target kv_fuzz_targets[] = {
    {"job", fuzz_job},        {"suite", fuzz_suite},   {"npy", fuzz_npy},
    {"import", fuzz_import},  {"query", fuzz_query},   {"runner", fuzz_runner},
    {"steps", kv_fuzz_steps}, {"bundle", fuzz_bundle}, {0}};
