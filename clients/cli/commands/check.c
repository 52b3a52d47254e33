/* check: each op's probe plan, on every dtype that the kernel offers. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/definition.h"
#include "clients/cli/judge.h"
#include "clients/cli/recording.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/terminal.h"

#include <string.h>

typedef struct {
    kv_session session;
    json_t *spec;   /* what all jobs share */
    json_t *dtypes; /* those asked for; with none, each op's own */
    json_t *jobs;
    bool every_op;
    bool halted; /* by an error, which the next job would only repeat */
    kv_exit status;
} checker;

/* A dtype that nobody asked for may not suit the options, as int32 doesn't --scalar 0.5. */
static bool is_insisted_on(const checker *check) {
    return json_array_size(check->dtypes) > 0 && !check->every_op;
}

/* min_coverage would make an error of a dtype that the kernel doesn't offer at all. So one that
 * nobody asked for goes without it, and is posted again only if its pass falls short. */
static json_t *judge(checker *check, kv_error *refusal) {
    double least = kv_option_number(check->session.arguments, "min-coverage", 0);
    json_t *spec = json_copy(check->spec);
    if (!is_insisted_on(check) && least <= 1)
        json_object_del(spec, "min_coverage");
    json_t *job = kv_try_judge(&check->session, spec, (kv_uploads){0}, refusal);
    json_decref(spec);
    if (!kv_text_is(job, "verdict", "pass") || kv_at(job, "spec.min_coverage") ||
        kv_integer_at(job, "probes.pass") >= least * kv_integer_at(job, "probes.total"))
        return job;
    json_object_set(check->spec, "seed", kv_at(job, "spec.seed"));
    json_decref(job);
    return kv_try_judge(&check->session, check->spec, (kv_uploads){0}, refusal);
}

/* Returns whether the kernel was judged. */
static bool check_dtype(checker *check, json_t *dtype, kv_error *refusal) {
    json_object_set(check->spec, "dtype", dtype);
    json_t *job = judge(check, refusal);
    if (!job && (is_insisted_on(check) || strcmp(refusal->pointer, "/backend") == 0))
        kv_die_refused(check->spec, refusal);
    if (!job)
        return false;
    json_object_set(check->spec, "seed", kv_at(job, "spec.seed")); /* one seed repeats them all */
    json_array_append_new(check->jobs, job);
    bool skipped = kv_text_is(job, "verdict", "skip");
    if (!skipped || is_insisted_on(check))
        check->status = kv_exit_worse(check->status, kv_exit_of(job));
    check->halted = !skipped && kv_exit_of(job) == KV_EXIT_TROUBLE;
    return !skipped;
}

static void check_op(checker *check, const json_t *op) {
    json_object_set(check->spec, "op", kv_at(op, "name"));
    json_t *dtypes = json_array_size(check->dtypes) > 0 ? check->dtypes : kv_at(op, "dtypes");
    size_t earlier = json_array_size(check->jobs);
    bool judged = false;
    kv_error first = {0}, refusal = {0};
    for (size_t i = 0; i < json_array_size(dtypes) && !check->halted; i++) {
        judged |= check_dtype(check, json_array_get(dtypes, i), &refusal);
        first = *first.detail ? first : refusal;
    }
    bool all_refused = json_array_size(check->jobs) == earlier;
    if (all_refused && !check->every_op)
        kv_die_refused(check->spec, &first);
    if (*first.detail && json_array_size(check->dtypes) == 0)
        kv_note("%s: some dtypes were left out: %s", kv_text_at(op, "name"), first.detail);
    if (!judged && !check->every_op)
        check->status = kv_exit_worse(check->status, KV_EXIT_TROUBLE);
}

static size_t count_with(const checker *check, const char *verdict) {
    size_t i, count = 0;
    json_t *job;
    json_array_foreach(check->jobs, i, job) {
        count += kv_text_is(job, "verdict", verdict);
    }
    return count;
}

static void print_table(const checker *check) {
    kv_table table = kv_table_start(KV_JOB_HEADINGS);
    size_t i;
    json_t *job;
    json_array_foreach(check->jobs, i, job) {
        if (check->every_op && kv_text_is(job, "verdict", "skip"))
            continue;
        kv_add_job_row(&table, job);
    }
    kv_table_print(&table, 0);
}

static bool needs_telling(const json_t *job) {
    return !kv_text_is(job, "verdict", "skip") &&
           (kv_exit_of(job) != KV_EXIT_PASS || json_array_size(kv_at(job, "diagnosis")) > 0);
}

static const char *first_cause(const json_t *job) {
    return kv_text_at(json_array_get(kv_at(job, "diagnosis"), 0), "kind");
}

static bool tell_the_same(const json_t *a, const json_t *b) {
    return kv_text_is(a, "spec.op", kv_text_at(b, "spec.op")) &&
           json_equal(kv_at(a, "checks"), kv_at(b, "checks")) &&
           strcmp(first_cause(a), first_cause(b)) == 0;
}

/* One fault often shows in every dtype, and its evidence is worth reading once. */
static void print_findings(const checker *check) {
    size_t i;
    json_t *job, *told = NULL;
    json_array_foreach(check->jobs, i, job) {
        if (!needs_telling(job))
            continue;
        kv_end_line();
        if (told && tell_the_same(told, job))
            kv_report_job_briefly(&check->session, job);
        else
            kv_report_job(&check->session, job);
        told = job;
    }
}

/* The options are the same for every job, so one speaks for all, unless a finding has already. */
static void print_untried(const checker *check) {
    for (size_t i = 0; i < json_array_size(check->jobs); i++)
        if (needs_telling(json_array_get(check->jobs, i)))
            return;
    for (size_t i = 0; i < json_array_size(check->jobs); i++)
        if (kv_print_untried(json_array_get(check->jobs, i)))
            return;
}

static void print_report(const checker *check) {
    print_table(check);
    print_findings(check);
    static const char *const outcomes[] = {
        [KV_EXIT_PASS] = "pass", [KV_EXIT_FAIL] = "fail", [KV_EXIT_TROUBLE] = "error"};
    kv_end_line();
    kv_print(kv_style_of(outcomes[check->status]), "%s", outcomes[check->status]);
    kv_print(KV_PLAIN, "  %s: %zu passed, %zu failed, %zu not offered; seed %s",
             kv_text_at(json_array_get(check->jobs, 0), "spec.backend"), count_with(check, "pass"),
             count_with(check, "fail"), count_with(check, "skip"),
             kv_value_format(kv_at(check->spec, "seed"), 0).text);
    kv_end_line();
    print_untried(check);
    kv_warn_of_low_coverage(check->jobs);
}

/* A definition that fixes every input's dtype has only one job to try, on the default. */
static json_t *defined_op(const json_t *spec) {
    bool takes_any = false;
    for (size_t k = 0; k < json_array_size(kv_at(spec, "definition.inputs")); k++)
        takes_any |= !kv_at(json_array_get(kv_at(spec, "definition.inputs"), k), "dtype");
    json_t *dtypes = takes_any ? json_pack("[ssss]", "float64", "float32", "float16", "bfloat16")
                               : json_pack("[n]");
    return json_pack("{sO so}", "name", kv_at(spec, "op"), "dtypes", dtypes);
}

static json_t *ops_named(const checker *check, const kv_arguments *arguments) {
    if (kv_at(check->spec, "definition"))
        return json_pack("{s[o]}", "items", defined_op(check->spec));
    if (check->every_op)
        return kv_get(check->session.server, "/v1/ops");
    json_t *ops = json_array();
    for (int i = 0; i < arguments->operand_count; i++)
        json_array_append_new(ops, kv_describe_op(check->session.server, arguments->operands[i]));
    return json_pack("{so}", "items", ops);
}

static void conclude(checker *check) {
    if (count_with(check, "pass") == 0)
        check->status = kv_exit_worse(check->status, KV_EXIT_TROUBLE);
    if (kv_option(check->session.arguments, "json")) {
        json_t *list = json_pack("{sO}", "items", check->jobs);
        kv_print_json(list);
        json_decref(list);
    } else {
        print_report(check);
    }
    if (check->status == KV_EXIT_TROUBLE && !check->halted)
        kv_note("the kernel doesn't offer what was asked for, so that was not judged");
}

kv_exit kv_command_check(const kv_arguments *arguments) {
    if (kv_option(arguments, "definition") && arguments->operand_count > 1)
        kv_die("a definition is of one op, so it takes one name at most");
    checker check = {
        .spec = kv_spec_of_op(arguments->operand_count ? *arguments->operands : NULL, arguments),
        .dtypes = kv_option_words(arguments, "dtype"),
        .jobs = json_array(),
        .every_op = arguments->operand_count == 1 && strcmp(arguments->operands[0], "*") == 0};
    kv_recording recording = kv_recording_prepare(arguments);
    check.session = kv_session_to_judge(arguments);
    kv_set_from_option(check.spec, "name", arguments, "name");
    kv_spec_apply(check.spec, &check.session);
    json_t *ops = ops_named(&check, arguments);
    kv_recording_gather(&recording, &check.session, check.spec);
    for (size_t i = 0; i < json_array_size(kv_at(ops, "items")) && !check.halted; i++)
        check_op(&check, json_array_get(kv_at(ops, "items"), i));
    if (json_array_size(check.jobs) == 0)
        kv_die("no op takes these options; try one op to see why");
    kv_recording_finish(&recording, &check.session);
    conclude(&check);
    check.status = kv_exit_worse(check.status, kv_recording_deliver(&recording));
    json_decref(ops);
    json_decref(check.jobs);
    json_decref(check.dtypes);
    json_decref(check.spec);
    kv_session_close(&check.session);
    return check.status;
}
