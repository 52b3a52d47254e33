#include "daemon/jobs/download.h"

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

static bool is_stored(const kv_download *self, int tensor) {
    return kv_spool_has(self->job.jobs->spool, file_of(self, tensor));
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
    for (int k = 0; kv_is_expected(self->tensor) && k < spec->input_count; k++)
        inputs += kv_tensor_bytes(&spec->inputs[k]);
    return kv_tensor_bytes(tensor) + fmax(inputs, self->as_npy ? packed_bytes(tensor) : 0);
}

static bool lacks_upload(const kv_download *self, int tensor, kv_error *error) {
    if (!kv_upload_is_needed(&self->job.chosen, tensor) || is_stored(self, tensor))
        return false;
    return !kv_fail(error, KV_NOT_FOUND,
                    self->job.awaits_uploads ? "%s hasn't been uploaded yet"
                                             : "%s isn't stored here: it was never uploaded, or "
                                               "the job had no \"keep\" and the room was needed",
                    kv_tensor_name(tensor).text);
}

static bool can_generate(const kv_download *self, kv_error *error) {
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

bool kv_download_prepare(kv_download *self, int probe, int *file, kv_error *error) {
    kv_jobs *jobs = self->job.jobs;
    *file = -1;
    self->job.probe = probe;
    bool stored = is_stored(self, self->tensor);
    if (stored && !self->as_npy) {
        *file = kv_spool_read(jobs->spool, file_of(self, self->tensor));
        return *file >= 0 || kv_disk_fail(error, "read a stored file");
    }
    if (!kv_stored_job_choose(&self->job, probe, error) ||
        !kv_stored_job_tensor(&self->job, self->tensor, error))
        return false;
    if (!stored && !can_generate(self, error))
        return false;
    self->memory = memory_needed(self);
    self->size = kv_task_size_of(&self->job.chosen);
    return self->memory <= jobs->settings.memory_limit ||
           kv_invalid(error, "",
                      "making %s needs %.0f bytes of memory, and the limit is %" PRIu64
                      " (--memory-limit)",
                      kv_tensor_name(self->tensor).text, self->memory, jobs->settings.memory_limit);
}

static bool make_storage(kv_download *self, kv_executor *executor) {
    kv_stored_job *job = &self->job;
    kv_spool *spool = job->jobs->spool;
    if (is_stored(self, self->tensor))
        return kv_spool_map(spool, file_of(self, self->tensor), &self->bytes, &self->error);
    kv_spooled_files files;
    kv_spooled_files_open(&files, spool, job->id, &job->chosen);
    kv_judge_context context = {.executor = executor,
                                .files = &files.files,
                                .memory_limit = job->jobs->settings.memory_limit};
    uint64_t size = kv_tensor_bytes(kv_tensor_of(&job->chosen, self->tensor));
    bool made = kv_mapping_allocate(&self->bytes, size, &self->error) &&
                kv_tensor_materialise(&job->chosen, job->probe, self->tensor, &context,
                                      self->bytes.bytes, &self->error);
    kv_spooled_files_close(&files);
    return made;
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
    self->made = make_storage(self, executor) && (!self->as_npy || repack_as_npy(self));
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
