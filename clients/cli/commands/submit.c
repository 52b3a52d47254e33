/* submit, bench, replay and show: one job or run, in full. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/definition.h"
#include "clients/cli/files.h"
#include "clients/cli/judge.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"

#include <string.h>

static json_t *job_from(const kv_arguments *arguments) {
    const char *operand = arguments->operand_count ? arguments->operands[0] : NULL;
    if (!operand ||
        (!strpbrk(operand, "{/.") && strcmp(operand, "-") != 0 && kv_file_size(operand) < 0))
        return kv_spec_of_op(operand, arguments);
    json_t *spec = kv_load_object(operand);
    if (kv_at(spec, "jobs"))
        kv_die("that is a suite; use keval run");
    if (kv_at(spec, "steps"))
        kv_die("that is a definition; give it with --definition");
    if (kv_option(arguments, "definition"))
        kv_spec_define(spec, kv_option(arguments, "definition"));
    return spec;
}

static kv_exit leave_running(const kv_session *session, const json_t *spec) {
    if (session->is_private || kv_option(session->arguments, "exec"))
        kv_die("--no-wait needs a daemon and a kernel that outlast keval");
    kv_task job;
    kv_error error;
    if (!kv_task_post(&job, session->server, "jobs", spec, &error))
        kv_die_refused(spec, &error);
    json_t *accepted = kv_task_release(&job);
    if (kv_option(session->arguments, "json"))
        kv_print_json(accepted);
    else
        puts(kv_text_at(accepted, "id"));
    json_decref(accepted);
    return KV_EXIT_PASS;
}

static kv_exit submit(const kv_arguments *arguments, json_t *spec) {
    kv_set_from_option(spec, "name", arguments, "name");
    kv_spec_set_dtype(spec, arguments);
    kv_session session = kv_session_to_judge(arguments);
    kv_spec_apply(spec, &session);
    kv_exit status = kv_option(arguments, "no-wait")
                         ? leave_running(&session, spec)
                         : kv_conclude(&session, kv_judge_spec(&session, spec, (kv_uploads){0}));
    json_decref(spec);
    kv_session_close(&session);
    return status;
}

kv_exit kv_command_submit(const kv_arguments *arguments) {
    return submit(arguments, job_from(arguments));
}

kv_exit kv_command_bench(const kv_arguments *arguments) {
    json_t *spec = job_from(arguments);
    if (!json_is_object(kv_at(spec, "bench")))
        json_object_set_new(spec, "bench", json_object());
    kv_set_from_option(kv_at(spec, "bench"), "budget_s", arguments, "budget");
    if (kv_option(arguments, "warm"))
        json_object_set_new(kv_at(spec, "bench"), "caches", json_string("warm"));
    kv_set_from_option(spec, "baseline", arguments, "baseline");
    return submit(arguments, spec);
}

kv_exit kv_command_replay(const kv_arguments *arguments) {
    kv_rerun rerun;
    kv_rerun_open(&rerun, arguments);
    json_t *job = kv_judge_spec(&rerun.session, rerun.spec, (kv_uploads){.origin = &rerun.origin});
    kv_exit status = kv_conclude(&rerun.session, job);
    kv_rerun_close(&rerun);
    return status;
}

kv_exit kv_command_show(const kv_arguments *arguments) {
    kv_session session = kv_session_to_read(arguments);
    kv_task found = kv_task_find(session.server, arguments->operands[0]);
    if (kv_option(arguments, "wait"))
        kv_task_wait(&found);
    kv_exit status = kv_conclude(&session, found.document);
    kv_session_close(&session);
    return status;
}
