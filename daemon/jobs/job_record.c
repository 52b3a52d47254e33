/* A job's document and row. Only a final one reads what the job's task writes. */
#include "daemon/base/clock.h"
#include "daemon/jobs/job.h"
#include "daemon/jobs/labels.h"
#include "daemon/ops/op.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static char *document_of(const kv_job *job, kv_state state, const char *waiting,
                         const kv_result *result) {
    const kv_ticket *ticket = &job->ticket;
    return kv_job_text(
        &(kv_job_facts){.id = ticket->id,
                        .state = kv_state_names[state],
                        .request = &job->request,
                        .case_id = job->case_id.text,
                        .canonical = job->canonical,
                        .has_other_probes = job->unreadable,
                        .environment = &ticket->jobs->settings.environment,
                        .created_ms = ticket->created_ms,
                        .finished_ms = kv_state_is_final(state) ? ticket->finished_ms : 0,
                        .progress = state == KV_RUNNING ? job->task.share.progress : 0,
                        .waiting = waiting,
                        .result = result});
}

char *kv_job_document(const kv_job *job, kv_state state, const char *waiting) {
    return document_of(job, state, waiting, NULL);
}

void kv_job_conclude(kv_job *job, const kv_result *result) {
    job->finding = (kv_job_finding){
        .verdict = result->verdict,
        .counts_as = kv_counts_as(&job->request.expect, result),
        .diagnosis = result->diagnosis_count ? result->diagnoses[0].kind : NULL,
        .limit_used = result->stats.limit_used,
        .ns = {[KV_KERNEL_NS] = result->kernel_ns,
               [KV_DEVICE_NS] = result->device_ns,
               [KV_MEDIAN_NS] = result->timing.calls ? llround(result->timing.ns.median) : 0}};
    memcpy(job->finding.backend_hash, result->backend_hash, sizeof result->backend_hash);
    job->ticket.finished_ms = kv_now_ms();
    job->ticket.document = document_of(job, KV_DONE, NULL, result);
}

static void add_finding(kv_job_record *record, const kv_job_finding *finding) {
    record->verdict = finding->verdict;
    record->backend_hash = *finding->backend_hash ? finding->backend_hash : NULL;
    record->diagnosis = finding->diagnosis;
    record->excused = strcmp(finding->counts_as, "xfail") == 0;
    record->surprising = strcmp(finding->counts_as, "xpass") == 0;
    record->limit_used = finding->limit_used;
    memcpy(record->ns, finding->ns, sizeof record->ns);
}

bool kv_job_put(kv_ticket *ticket, kv_db *db, kv_error *error) {
    kv_job *job = (kv_job *)ticket;
    const kv_spec *spec = &job->request.spec;
    kv_state state = ticket->saving_state;
    if (kv_state_is_final(state) && !ticket->document)
        ticket->document = kv_job_document(job, state, NULL);
    char *so_far = !kv_state_is_final(state) ? kv_job_document(job, state, NULL) : NULL;
    kv_label labels[KV_MAX_LABELS];
    kv_job_record record = {.id = ticket->id,
                            .run_id = job->run ? job->request.run : NULL,
                            .position = job->position,
                            .created_ms = ticket->created_ms,
                            .state = kv_state_names[state],
                            .case_hash = job->case_id.text,
                            .op = kv_spec_op_name(spec),
                            .dtype = kv_dtypes[spec->dtype].name,
                            .backend = spec->backend,
                            .host = ticket->jobs->settings.environment.host,
                            .target = ticket->jobs->settings.environment.target,
                            .cpu = ticket->jobs->settings.environment.cpu,
                            .labels = labels,
                            .label_count = kv_labels_list(job->request.labels, labels),
                            .seed = spec->seed,
                            .document = so_far ? so_far : ticket->document};
    if (state == KV_DONE)
        add_finding(&record, &job->finding);
    bool written = kv_db_put_job(db, &record, error);
    free(so_far);
    return written;
}
