#include "daemon/jobs/files.h"

#include "daemon/base/text.h"
#include "daemon/definition/reference.h"
#include "daemon/jobs/plans.h"
#include "daemon/wire/report.h"

#include <string.h>

kv_tensor_text kv_tensor_name(int tensor) {
    kv_tensor_text name = {""};
    int output = (tensor - KV_TENSOR_EXPECTED) % KV_MAX_OUTPUTS;
    if (tensor < KV_TENSOR_EXPECTED)
        kv_text_append(name.text, sizeof name, "inputs/%d", tensor);
    else if (tensor >= KV_TENSOR_END)
        kv_text_append(name.text, sizeof name, tensor == KV_REPORT_FILE ? "report" : "verdict");
    else if (tensor == KV_TENSOR_NEXT_SEED)
        kv_text_append(name.text, sizeof name, "next_seed");
    else if (output == 0)
        kv_text_append(name.text, sizeof name, kv_is_expected(tensor) ? "expected" : "output");
    else
        kv_text_append(name.text, sizeof name, "%s/%d",
                       kv_is_expected(tensor) ? "expected" : "outputs", output);
    return name;
}

/* The first of several outputs has two names. */
static bool is_named(int tensor, const char *name) {
    return strcmp(name, kv_tensor_name(tensor).text) == 0 ||
           (tensor == KV_TENSOR_OUTPUT && strcmp(name, "outputs/0") == 0) ||
           (tensor == KV_TENSOR_EXPECTED && strcmp(name, "expected/0") == 0);
}

bool kv_tensor_find(const char *name, int *tensor, kv_error *error) {
    for (int i = 0; i < KV_TENSOR_END; i++) {
        *tensor = (KV_TENSOR_OUTPUT + i) % KV_TENSOR_END; /* a bundle names hundreds of outputs */
        if (is_named(*tensor, name))
            return true;
    }
    return kv_fail(error, KV_NOT_FOUND,
                   "there is no \"%s\"; the tensors are inputs/K, outputs/K and expected/K, or "
                   "output and expected for the first, each also with .npy",
                   name);
}

kv_file_name kv_file_of(const char *job, int probe, int tensor) {
    kv_file_name file = {.job = job};
    if (probe != KV_NO_PROBE)
        kv_text_append(file.name, sizeof file.name, "probe%d-", probe);
    int output = (tensor - KV_TENSOR_EXPECTED) % KV_MAX_OUTPUTS;
    if (tensor < KV_TENSOR_EXPECTED)
        kv_text_append(file.name, sizeof file.name, "input%d", tensor);
    else if (tensor < KV_TENSOR_END && output > 0)
        kv_text_append(file.name, sizeof file.name, "%s%d",
                       kv_is_expected(tensor) ? "expected" : "output", output);
    else
        kv_text_append(file.name, sizeof file.name, "%s", kv_tensor_name(tensor).text);
    return file;
}

bool kv_upload_is_needed(const kv_spec *spec, int tensor) {
    const kv_tensor_spec *held = kv_tensor_of(spec, tensor);
    if (tensor >= KV_TENSOR_OUTPUT)
        return held && kv_is_external(spec->backend) && tensor != KV_TENSOR_NEXT_SEED;
    if (tensor >= KV_TENSOR_EXPECTED)
        return held && !spec->op->sampler && !kv_reference_for(spec->op, 0);
    return held && held->fill == KV_FILL_UPLOAD;
}

bool kv_needs_uploads(const kv_spec *spec) {
    for (int tensor = 0; tensor < KV_TENSOR_END; tensor++)
        if (kv_upload_is_needed(spec, tensor))
            return true;
    return false;
}

static bool map_file(kv_spooled_files *self, int probe, int file, kv_mapping *mapping) {
    kv_error ignored;
    return kv_holdings_map(&self->holdings, kv_file_of(self->holdings.job, probe, file), mapping,
                           &ignored);
}

static bool add_report(kv_spooled_files *self, int probe, int file, kv_report *report) {
    kv_mapping text;
    kv_error ignored;
    if (!map_file(self, probe, file, &text))
        return false;
    json_t *json = kv_json_parse(text.bytes, text.size, &ignored);
    bool found = json && kv_report_read(json, report, &ignored);
    json_decref(json);
    kv_mapping_close(&text);
    return found;
}

static bool read_report(kv_job_files *files, int probe, kv_report *report) {
    *report = (kv_report){0};
    bool found = add_report((kv_spooled_files *)files, probe, KV_REPORT_FILE, report);
    return add_report((kv_spooled_files *)files, probe, KV_VERDICT_FILE, report) || found;
}

static bool has_verdict(kv_holdings *holdings, int probe) {
    return kv_holdings_have(holdings, kv_file_of(holdings->job, probe, KV_VERDICT_FILE));
}

static bool has_tensors(kv_holdings *holdings, int probe, const kv_spec *spec) {
    for (int tensor = 0; tensor < KV_TENSOR_END; tensor++)
        if (kv_upload_is_needed(spec, tensor) &&
            !kv_holdings_have(holdings, kv_file_of(holdings->job, probe, tensor)))
            return false;
    return true;
}

bool kv_uploads_are_complete(kv_holdings *holdings, const kv_spec *spec) {
    if (has_verdict(holdings, KV_NO_PROBE))
        return true;
    if (spec->plan == KV_SINGLE_CASE)
        return has_tensors(holdings, KV_NO_PROBE, spec);
    kv_shared_plan *shared = kv_shared_plan_of(holdings->job, spec);
    int probe =
        shared->plan.count - 1; /* clients go in order, so the last is the likeliest to lack */
    while (probe >= 0 && (has_tensors(holdings, probe, &shared->plan.probes[probe].spec) ||
                          has_verdict(holdings, probe)))
        probe--;
    kv_release(&shared->counted);
    return probe < 0;
}

static void unmap_uploads(kv_spooled_files *self) {
    for (int tensor = 0; tensor < KV_TENSOR_END; tensor++)
        kv_mapping_close(&self->uploads[tensor]);
}

void kv_spooled_files_close(kv_spooled_files *self) {
    unmap_uploads(self);
    kv_holdings_close(&self->holdings);
}

static const void *map_upload(kv_job_files *files, int probe, int tensor) {
    kv_spooled_files *self = (kv_spooled_files *)files;
    if (probe != self->probe)
        unmap_uploads(self);
    self->probe = probe;
    if (!self->uploads[tensor].bytes)
        map_file(self, probe, tensor, &self->uploads[tensor]);
    return self->uploads[tensor].bytes;
}

static bool keep_output(kv_job_files *files, int probe, int tensor, const void *storage,
                        uint64_t bytes, kv_error *error) {
    const kv_holdings *self = &((kv_spooled_files *)files)->holdings;
    kv_file_name name = kv_file_of(self->job, probe, tensor);
    kv_spool_withdraw(self->spool, name); /* from a try that a crash cut short */
    kv_scratch scratch = {.spool = self->spool};
    bool existed;
    bool kept = kv_scratch_append(&scratch, storage, bytes, error) &&
                kv_spool_publish(&scratch, name, &existed, error);
    kv_scratch_discard(&scratch);
    return kept;
}

/* An external job's output is stored already, as it was uploaded. */
void kv_spooled_files_open(kv_spooled_files *self, kv_spool *spool, const char *job,
                           const kv_spec *spec) {
    bool has_uploads = kv_needs_uploads(spec);
    *self =
        (kv_spooled_files){.files = {.upload = has_uploads ? map_upload : NULL,
                                     .report = has_uploads ? read_report : NULL,
                                     .keep = kv_is_external(spec->backend) ? NULL : keep_output},
                           .holdings = {.spool = spool, .job = job}};
}
