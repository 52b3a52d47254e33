#include "daemon/wire/document.h"

#include "daemon/wire/parts.h"

#include <math.h>
#include <string.h>

static void write_layout(kv_writer *out, const char *key, const kv_spec *spec, int t) {
    const kv_tensor_spec *tensor = &spec->tensors[t];
    const kv_layout *layout = &tensor->layout;
    kv_begin_object(out, key);
    kv_write_text(out, "name", kv_tensor_info_of(spec, t)->name);
    kv_write_text(out, "dtype", kv_dtypes[tensor->dtype].name);
    kv_write_shape(out, "shape", &layout->shape);
    kv_write_integers(out, "strides", layout->strides, layout->shape.rank);
    kv_write_integer(out, "offset", layout->offset);
    kv_write_unsigned(out, "bytes", kv_tensor_bytes(tensor));
    if (tensor->in_place)
        kv_write_integer(out, "alias", tensor->alias);
    kv_end_object(out);
}

/* Where a single case's elements lie in the bytes of the tensor routes. */
static void write_tensors(kv_writer *out, const kv_spec *spec) {
    kv_begin_object(out, "tensors");
    kv_begin_list(out, "inputs");
    for (int k = 0; k < spec->input_count; k++)
        write_layout(out, NULL, spec, k);
    kv_end_list(out);
    write_layout(out, "output", spec, spec->input_count);
    kv_begin_list(out, "outputs");
    for (int t = spec->input_count; t < kv_tensor_count(spec); t++)
        write_layout(out, NULL, spec, t);
    kv_end_list(out);
    kv_end_object(out);
}

void kv_write_probe(kv_writer *out, int number, const char *purpose, const kv_spec *spec) {
    kv_begin_object(out, NULL);
    kv_write_integer(out, "probe", number);
    kv_write_text(out, "purpose", purpose);
    kv_write_spec(out, "spec", spec);
    write_tensors(out, spec);
    kv_end_object(out);
}

char *kv_shrink_step_text(const char *check, const kv_spec *next) {
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_write_text(&out, "check", check);
    if (next)
        kv_write_spec(&out, "next", next);
    else
        kv_write_text(&out, "next", NULL);
    kv_end_object(&out);
    return kv_writer_finish(&out);
}

void kv_write_environment(kv_writer *out, const kv_environment *environment,
                          const kv_result *result) {
    kv_begin_object(out, "env");
    kv_write_known(out, "host", environment->host);
    kv_write_known(out, "target", environment->target);
    kv_write_known(out, "cpu", environment->cpu);
    if (result) {
        kv_write_known(out, "isa", result->isa);
        kv_write_known(out, "backend_hash", result->backend_hash);
        kv_write_known(out, "device", result->device);
    }
    kv_write_known(out, "version", environment->version);
    kv_end_object(out);
}

static void write_outcome(kv_writer *out, const kv_job_facts *job) {
    const kv_result *result = job->result;
    kv_write_text(out, "state", job->state);
    kv_write_text(out, "verdict", result ? kv_verdict_names[result->verdict] : NULL);
    const char *counts_as = result ? kv_counts_as(&job->request->expect, result) : NULL;
    if (result && strcmp(counts_as, kv_verdict_names[result->verdict]) != 0)
        kv_write_text(out, "counts_as", counts_as);
    if (strcmp(job->state, "running") == 0)
        kv_write_real(out, "progress", floor(job->progress * 1e4) / 1e4);
    if (job->waiting)
        kv_write_text(out, "waiting", job->waiting);
    kv_write_text(out, "summary", result ? result->summary : NULL);
}

char *kv_job_text(const kv_job_facts *job) {
    const kv_spec *spec = &job->request->spec;
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_write_text(&out, "id", job->id);
    write_outcome(&out, job);
    kv_write_text(&out, "case", job->case_id);
    kv_write_known(&out, "run", job->request->run);
    kv_write_verbatim(&out, "spec", job->canonical);
    if (spec->plan && !job->has_other_probes)
        kv_write_integer(&out, "planner", KV_PLANNER);
    if (!spec->plan && strcmp(job->state, "awaiting_upload") == 0)
        write_tensors(&out, spec);
    if (job->result)
        kv_write_result(&out, spec, job->result);
    kv_write_environment(&out, job->environment, job->result);
    kv_write_time(&out, "created_at", job->created_ms);
    kv_write_time(&out, "finished_at", job->finished_ms);
    kv_end_object(&out);
    return kv_writer_finish(&out);
}
