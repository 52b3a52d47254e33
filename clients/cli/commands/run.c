/* run: a suite, or one shard of it. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/recording.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/suite.h"
#include "clients/cli/uploads.h"
#include "daemon/base/text.h"

#include <math.h>

/* One error may be a single missing program. After so many in a row, the board is gone. */
enum { ERRORS_TO_GIVE_UP = 3 };

static const double first_pause_s = 0.01, longest_pause_s = 0.5;

typedef struct {
    kv_session session;
    kv_recording recording;
    json_t *supplied; /* by id, since lists lag behind uploads */
    int errors_in_a_row;
} runner;

static void set_shard(json_t *suite, const kv_arguments *arguments) {
    kv_set_from_option(suite, "shard", arguments, "shard");
    kv_set_from_option(suite, "run_key", arguments, "run-key");
    if (kv_option(arguments, "run-key") && !*kv_option(arguments, "run-key"))
        kv_die("--run-key is empty");
    if (kv_option(arguments, "shard") && kv_option(arguments, "push") && !kv_at(suite, "run_key"))
        kv_die("--shard with --push needs --run-key, by which the shards find each other");
}

/* Before anything runs: no output that nothing makes, and no built-in kernel in a plugin's place.
 */
static void require_runnable_backends(const runner *self, const json_t *suite) {
    const kv_arguments *arguments = self->session.arguments;
    size_t i;
    json_t *entry;
    json_array_foreach(kv_at(suite, "jobs"), i, entry) {
        const json_t *owner = kv_at(entry, "backend") ? entry : suite;
        if (kv_is_external(kv_text_at(owner, "backend")) && !kv_option(arguments, "exec") &&
            !kv_at(kv_recording_files(&self->recording, entry), "output"))
            kv_die("jobs[%zu] is on an external kernel, so it needs --exec or an \"output\" among "
                   "its \"files\"",
                   i);
        if (kv_option(arguments, "plugin") && !kv_at(owner, "backend") &&
            !kv_at(entry, "matrix.backend"))
            kv_die("with several plugins, --backend or the suite must say which one to judge");
    }
}

static void supply(runner *self, const char *id) {
    kv_task job = kv_task_find(self->session.server, id);
    kv_uploads from = {.files = kv_recording_files(&self->recording, kv_at(job.document, "spec"))};
    bool runs_command =
        kv_is_external(kv_text_at(job.document, "spec.backend")) && !kv_at(from.files, "output");
    if (runs_command && self->errors_in_a_row >= ERRORS_TO_GIVE_UP)
        kv_task_report(&job, "report", "error", "not run, after the command erred on earlier jobs");
    else if (!kv_supply(&self->session, &job, from))
        self->errors_in_a_row++;
    else if (runs_command)
        self->errors_in_a_row = 0;
    json_decref(job.document);
}

/* The daemon multiplies out and shards the suite, so only it knows which jobs there are. Returns
 * whether any was waiting. */
static bool supply_waiting_jobs(runner *self) {
    json_t *jobs =
        kv_jobs_of_run(self->session.server, self->recording.run.document, "state=awaiting_upload");
    size_t earlier = json_object_size(self->supplied);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const char *id = kv_text_at(json_array_get(jobs, i), "id");
        if (json_object_get(self->supplied, id))
            continue;
        json_object_set_new(self->supplied, id, json_true());
        supply(self, id);
    }
    json_decref(jobs);
    return json_object_size(self->supplied) > earlier;
}

static void see_jobs_through(runner *self) {
    double pause_s = first_pause_s;
    while (kv_task_wait_up_to(&self->recording.run, pause_s))
        pause_s = supply_waiting_jobs(self) ? first_pause_s : fmin(2 * pause_s, longest_pause_s);
}

kv_exit kv_command_run(const kv_arguments *arguments) {
    json_t *suite = kv_suite_load(arguments);
    set_shard(suite, arguments);
    runner self = {.recording = kv_recording_prepare(arguments), .supplied = json_object()};
    self.session = kv_session_to_judge(arguments);
    kv_spec_apply(suite, &self.session);
    self.recording.files = kv_suite_take_files(suite, &self.session);
    require_runnable_backends(&self, suite);

    kv_recording_start(&self.recording, &self.session, suite);
    see_jobs_through(&self);
    kv_recording_finish(&self.recording, &self.session);
    kv_exit status = kv_conclude(&self.session, json_incref(self.recording.run.document));
    status = kv_exit_worse(status, kv_recording_deliver(&self.recording));
    json_decref(self.supplied);
    json_decref(suite);
    kv_session_close(&self.session);
    return status;
}
