/* shrink: the smallest case that the daemon's search finds, as a job of its own. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/judge.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

enum { ANSWERS_SIZE = 256 };

static json_t *judge_case(const kv_rerun *rerun, json_t *spec) {
    json_object_set(spec, "labels", kv_at(rerun->spec, "labels"));
    return kv_judge_spec(&rerun->session, spec, (kv_uploads){.origin = &rerun->origin});
}

/* The daemon can't call an external kernel, so it names each case to try, given how the earlier
 * ones went. Returns the last that failed alike, or NULL. */
static json_t *search_by_steps(const kv_rerun *rerun, const json_t *failed) {
    char answers[ANSWERS_SIZE] = "";
    json_t *smallest = NULL;
    for (bool goes_on = true; goes_on;) {
        json_t *step = kv_get(rerun->session.server, "/v1/jobs/%s/shrink?failed=%s",
                              kv_text_at(failed, "id"), answers);
        json_t *next = kv_at(step, "next");
        json_t *job = json_is_object(next) ? judge_case(rerun, next) : NULL;
        bool alike = kv_text_is(kv_at(job, "checks"), kv_text_at(step, "check"), "fail");
        if (kv_text_is(job, "verdict", "error"))
            kv_note("the search stopped early: %s", kv_text_at(job, "summary"));
        goes_on = job && !kv_text_is(job, "verdict", "error");
        kv_text_append(answers, sizeof answers, "%d", alike);
        json_decref(alike ? smallest : job);
        smallest = alike ? job : smallest;
        json_decref(step);
    }
    return smallest;
}

/* NULL if no simpler case fails. */
static json_t *smallest_of(const kv_rerun *rerun, const json_t *failed) {
    json_t *job = NULL;
    if (kv_is_external(kv_text_at(failed, "spec.backend")))
        job = search_by_steps(rerun, failed);
    if (!job && kv_at(failed, "smallest.spec"))
        job = judge_case(rerun, kv_at(failed, "smallest.spec"));
    if (kv_text_is(job, "verdict", "fail"))
        return job;
    kv_note("%s", job ? "the smallest case doesn't fail alone" : "no simpler case fails that way");
    json_decref(job);
    return NULL;
}

kv_exit kv_command_shrink(const kv_arguments *arguments) {
    kv_rerun rerun;
    kv_rerun_open(&rerun, arguments);
    json_object_set_new(kv_object_field(rerun.spec, "labels"), "keval", json_string("shrink"));
    json_t *job = judge_case(&rerun, rerun.spec), *smallest = NULL;
    if (kv_text_is(job, "verdict", "fail"))
        smallest = smallest_of(&rerun, job);
    else
        kv_note("no case fails now, so there is nothing to shrink");
    json_decref(smallest ? job : NULL);
    kv_exit status = kv_conclude(&rerun.session, smallest ? smallest : job);
    kv_rerun_close(&rerun);
    return status;
}
