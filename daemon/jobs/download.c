#include "daemon/jobs/download.h"

#include "daemon/base/text.h"
#include "daemon/definition/reference.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/job.h"
#include "daemon/ops/reference.h"
#include "daemon/wire/npy.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static kv_file_name file_of(const kv_download *self, int tensor) {
    return kv_file_of(self->job.id, self->job.probe, tensor);
}

static bool is_stored(kv_download *self, int tensor) {
    return kv_holdings_have(&self->job.holdings, file_of(self, tensor));
}

static double packed_bytes(const kv_tensor_spec *tensor) {
    return (double)kv_shape_elements(&tensor->layout.shape) * kv_dtypes[tensor->dtype].size;
}

static double memory_needed(const kv_download *self) {
    const kv_spec *spec = &self->job.chosen;
    const kv_tensor_spec *tensor = kv_tensor_of(spec, self->tensor);
    const kv_reference *reference = kv_reference_for(spec->op, 0);
    bool computes = kv_is_expected(self->tensor) && reference && reference->working_bytes;
    double inputs = computes ? (double)reference->working_bytes(spec) : 0;
    for (int k = 0; kv_tensor_needs_inputs(spec, self->tensor) && k < spec->input_count; k++)
        inputs += k == self->tensor ? 0 : (double)kv_tensor_bytes(&spec->inputs[k]);
    return kv_tensor_bytes(tensor) + fmax(inputs, self->as_npy ? packed_bytes(tensor) : 0);
}

static bool lacks_upload(kv_download *self, int tensor, kv_error *error) {
    if (!kv_upload_is_needed(&self->job.chosen, tensor) || is_stored(self, tensor))
        return false;
    return !kv_fail(error, KV_NOT_FOUND,
                    self->job.awaits_uploads ? "%s hasn't been uploaded yet"
                                             : "%s isn't stored here: it was never uploaded, or "
                                               "the job had no \"keep\" and the room was needed",
                    kv_tensor_name(tensor).text);
}

static bool can_generate(kv_download *self, kv_error *error) {
    const kv_spec *spec = &self->job.chosen;
    if (lacks_upload(self, self->tensor, error))
        return false;
    if (self->tensor >= KV_TENSOR_OUTPUT)
        return kv_fail(error, KV_NOT_FOUND, "the output isn't stored: %s",
                       !self->job.request.spec.keep ? "post the job with \"keep\":true"
                       : self->job.has_ended        ? "the kernel gave none, or it ran elsewhere"
                                                    : "the job hasn't finished");
    if (kv_is_expected(self->tensor) && spec->op->sampler)
        return kv_fail(error, KV_NOT_FOUND, "a sampler has no expected output");
    for (int k = 0; kv_is_expected(self->tensor) && k < spec->input_count; k++)
        if (lacks_upload(self, k, error))
            return false;
    return true;
}

static bool fits_in_memory(const kv_download *self, const char *what, kv_error *error) {
    uint64_t limit = self->job.jobs->settings.memory_limit;
    return self->memory <= limit ||
           kv_invalid(error, "",
                      "making %s needs %.0f bytes of memory, and the limit is %" PRIu64
                      " (--memory-limit)",
                      what, self->memory, limit);
}

bool kv_download_prepare(kv_download *self, int probe, kv_file_range *stored, kv_error *error) {
    stored->file = -1;
    self->job.probe = probe;
    bool has_file = is_stored(self, self->tensor);
    if (has_file && !self->as_npy)
        return kv_holdings_open(&self->job.holdings, file_of(self, self->tensor), stored, error);
    if (!kv_stored_job_choose(&self->job, probe, error) ||
        !kv_stored_job_tensor(&self->job, self->tensor, error))
        return false;
    if (!has_file && !can_generate(self, error))
        return false;
    self->memory = memory_needed(self);
    self->size = kv_task_size_of(&self->job.chosen);
    return fits_in_memory(self, kv_tensor_name(self->tensor).text, error);
}

bool kv_download_prepare_bundle(kv_download *self, int first, int count, kv_error *error) {
    const kv_spec *spec = &self->job.chosen;
    self->first = first;
    self->count = count;
    for (int probe = first; probe < first + count; probe++) {
        if (!kv_stored_job_choose(&self->job, probe, error))
            return false;
        for (int k = 0; k < spec->input_count; k++) {
            if (lacks_upload(self, k, error))
                return false;
            self->memory += (double)kv_part_room(kv_tensor_bytes(&spec->inputs[k]));
        }
    }
    self->size = kv_task_size_for(self->memory / sizeof(float));
    return fits_in_memory(self, "the bundle", error);
}

/* Adds the chosen case's inputs at `end`, which it moves on. */
static bool add_inputs(kv_download *self, const kv_judge_context *context, char **end) {
    const kv_stored_job *job = &self->job;
    void *storages[KV_MAX_INPUTS];
    for (int k = 0; k < job->chosen.input_count; k++) {
        char name[KV_PART_HEADER] = "";
        if (job->probe != KV_NO_PROBE)
            kv_text_append(name, sizeof name, "probes/%d/", job->probe);
        kv_text_append(name, sizeof name, "%s", kv_tensor_name(k).text);
        uint64_t size = kv_tensor_bytes(&job->chosen.inputs[k]);
        kv_part_write_header(*end, name, size);
        storages[k] = *end + KV_PART_HEADER;
        *end += kv_part_room(size);
    }
    return kv_inputs_materialise(&job->chosen, job->probe, context, storages, &self->error);
}

static bool make_bundle(kv_download *self, const kv_judge_context *context) {
    bool made = kv_mapping_allocate(&self->bytes, (uint64_t)self->memory, &self->error);
    char *end = self->bytes.bytes;
    for (int probe = self->first; made && probe < self->first + self->count; probe++)
        made = kv_stored_job_choose(&self->job, probe, &self->error) &&
               add_inputs(self, context, &end);
    return made;
}

static bool make_storage(kv_download *self, const kv_judge_context *context) {
    kv_stored_job *job = &self->job;
    if (is_stored(self, self->tensor))
        return kv_holdings_map(&job->holdings, file_of(self, self->tensor), &self->bytes,
                               &self->error);
    uint64_t size = kv_tensor_bytes(kv_tensor_of(&job->chosen, self->tensor));
    return kv_mapping_allocate(&self->bytes, size, &self->error) &&
           kv_tensor_materialise(&job->chosen, job->probe, self->tensor, context, self->bytes.bytes,
                                 &self->error);
}

static bool repack_as_npy(kv_download *self) {
    const kv_tensor_spec *tensor = kv_tensor_of(&self->job.chosen, self->tensor);
    kv_npy_prefix header = kv_npy_header(tensor->dtype, &tensor->layout.shape);
    kv_mapping npy;
    if (self->bytes.size < kv_tensor_bytes(tensor))
        return kv_fail(
            &self->error, KV_CONFLICT,
            "the stored file is for another release's probe, so only its raw bytes can be given");
    if (!kv_mapping_allocate(&npy, header.size + (uint64_t)packed_bytes(tensor), &self->error))
        return false;
    memcpy(npy.bytes, header.bytes, header.size);
    kv_view view = kv_tensor_view(tensor, self->bytes.bytes);
    view.layout = kv_layout_coalesce(&view.layout);
    kv_view_gather(&view, 0, kv_shape_elements(&view.layout.shape),
                   (char *)npy.bytes + header.size);
    kv_mapping_close(&self->bytes);
    self->bytes = npy;
    return true;
}

static uint64_t measure(kv_task *task) {
    return ((kv_download *)task)->memory;
}

static void make(kv_task *task, kv_executor *executor) {
    kv_download *self = (kv_download *)task;
    const kv_stored_job *job = &self->job;
    kv_spooled_files files;
    kv_spooled_files_open(&files, job->jobs->spool, job->id, &job->chosen);
    kv_judge_context context = {.executor = executor,
                                .files = &files.files,
                                .memory_limit = job->jobs->settings.memory_limit};
    self->made = self->count ? make_bundle(self, &context) : make_storage(self, &context);
    kv_spooled_files_close(&files);
    self->made = self->made && (!self->as_npy || repack_as_npy(self));
}

static void made(kv_task *task) {
    kv_download *self = (kv_download *)task;
    if (task->share.cancelled)
        self->made = kv_fail(&self->error, KV_UNAVAILABLE, "the daemon is shutting down");
    self->ready(self, self->made ? NULL : &self->error);
}

void kv_download_start(kv_download *self) {
    self->task = (kv_task){.measure = measure,
                           .run = make,
                           .done = made,
                           .size = self->size,
                           .owner = self->job.jobs, /* one queue for all downloads */
                           .keeps_memory = true};
    kv_scheduler_submit(self->job.jobs->scheduler, &self->task);
}

void kv_download_close(kv_download *self) {
    kv_mapping_close(&self->bytes);
    kv_scheduler_release(self->job.jobs->scheduler, &self->task);
    kv_stored_job_close(&self->job);
}
