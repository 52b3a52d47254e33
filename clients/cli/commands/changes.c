/* history changes: a run against what came before it, and the gate that CI puts on that. */
#include "clients/cli/commands/views.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

/* It sorts as text. A clock that is far ahead mustn't make one run the latest for good. */
static const char *start_of(const json_t *run) {
    enum { DAY_MS = 86400000 };
    const char *time = kv_text_at(run, "created_at");
    return strcmp(time, kv_time_format(kv_now_ms() + DAY_MS).text) > 0 ? "" : time;
}

/* Lists go by arrival, so a run that was spooled may come before later ones. NULL if none matches.
 */
static json_t *latest_run(kv_server *server, const kv_arguments *arguments) {
    const char *since = kv_option(arguments, "since") ? kv_option(arguments, "since") : "";
    json_t *latest = NULL, *page = NULL, *run;
    size_t i;
    do {
        char *path = kv_duplicate("/v1/runs");
        kv_add_filters(&path, arguments);
        kv_add_query(&path, "since", *start_of(latest) ? start_of(latest) : since);
        kv_add_query(&path, "cursor", kv_text_at(page, "next"));
        json_decref(page);
        page = kv_ask(server, (kv_call){.path = path});
        free(path);
        json_array_foreach(kv_at(page, "items"), i, run) {
            if (!latest || strcmp(start_of(run), start_of(latest)) > 0) {
                json_decref(latest);
                latest = json_incref(run);
            }
        }
    } while (*kv_text_at(page, "next"));
    json_decref(page);
    return latest;
}

/* A night's runs share a key, and a gate that saw only the last target to finish would miss the
 * others' failures. */
static json_t *runs_with_key_of(kv_server *server, const kv_arguments *arguments, json_t *latest) {
    json_t *runs = json_array(), *page = NULL;
    do {
        char *path = kv_duplicate("/v1/runs");
        kv_add_filters(&path, arguments);
        if (!kv_option(arguments, "run-key"))
            kv_add_query(&path, "run_key", kv_text_at(latest, "run_key"));
        kv_add_query(&path, "cursor", kv_text_at(page, "next"));
        json_decref(page);
        page = kv_ask(server, (kv_call){.path = path});
        json_array_extend(runs, kv_at(page, "items"));
        free(path);
    } while (*kv_text_at(page, "next"));
    json_decref(page);
    json_decref(latest);
    return runs;
}

/* The run named, or else the latest that the filters match. */
static json_t *chosen_runs(kv_server *server, const kv_arguments *arguments) {
    if (arguments->operand_count > 1) {
        if (!kv_is_id(arguments->operands[1]))
            kv_die("\"%s\" is not a run's id; to go by name, use --name", arguments->operands[1]);
        return json_pack("[o]", kv_get(server, "/v1/runs/%s", arguments->operands[1]));
    }
    json_t *latest = latest_run(server, arguments);
    if (!latest)
        kv_die("no run matches");
    if (kv_option(arguments, "gate") && *kv_text_at(latest, "run_key"))
        return runs_with_key_of(server, arguments, latest);
    return json_pack("[o]", latest);
}

static void print_changes(const json_t *run, const json_t *changes) {
    static const char *const kinds[] = {"regressed", "missing", "drifted",
                                        "slower",    "fixed",   "new"};
    static const char *const fields[] = {
        "(change's marks)", "op",           "dtype",         "name",        "(hosts)",
        "before.verdict",   "before.build", "after.verdict", "after.build", "job",
        "summary"};
    kv_table table =
        kv_table_start("change,note,op,dtype,name,hosts,before,build,after,build,job,summary");
    char counts[256] = "";
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        const json_t *items = kv_at(changes, kinds[k]);
        kv_text_append(counts, sizeof counts, "%s%zu %s", k ? ", " : "", json_array_size(items),
                       kinds[k]);
        for (size_t i = 0; i < json_array_size(items); i++) {
            kv_table_add(&table, "%s", kinds[k]);
            for (size_t f = 0; f < sizeof fields / sizeof *fields; f++)
                kv_add_cell(&table, json_array_get(items, i), fields[f]);
        }
    }
    kv_table_print(&table, 0);
    const char *baseline = kv_text_at(changes, "baseline");
    kv_print(KV_BOLD, "%s", counts);
    kv_end_line();
    kv_print_field("run", "%s, of %s on %s", kv_text_at(changes, "run"), kv_text_at(run, "backend"),
                   kv_text_at(run, "env.target"));
    kv_print_field("baseline", "%s", *baseline ? baseline : "none: this is the first such run");
    /* Few changes in a run that is only partly there are no good news. */
    if (!kv_text_is(run, "state", "done"))
        kv_print_field("note", "the run is %s, so these may not be all: %s",
                       kv_text_at(run, "state"), kv_text_at(run, "summary"));
}

static int unwaived_failures(const json_t *items) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(items); i++)
        count += kv_text_is(json_array_get(items, i), "after.verdict", "fail") &&
                 !json_is_true(kv_at(json_array_get(items, i), "waived"));
    return count;
}

/* A job that erred or was cancelled may have hidden a failure, and so may a run of skips. */
static bool is_complete(const json_t *run) {
    return kv_text_is(run, "state", "done") && !kv_integer_at(run, "counts.error") &&
           !kv_integer_at(run, "counts.cancelled") &&
           (kv_text_is(run, "verdict", "pass") || kv_text_is(run, "verdict", "fail"));
}

static kv_exit gate(const json_t *run, const json_t *changes) {
    int failures =
        unwaived_failures(kv_at(changes, "regressed")) + unwaived_failures(kv_at(changes, "new"));
    const char *target = kv_text_at(run, "env.target");
    if (failures)
        kv_note("the gate is shut: %d new unwaived failure%s on %s", failures,
                failures == 1 ? "" : "s", target);
    else if (!is_complete(run))
        kv_note("the gate is shut: the run on %s is incomplete (%s)", target,
                *kv_text_at(run, "summary") ? kv_text_at(run, "summary")
                                            : kv_text_at(run, "state"));
    return failures ? KV_EXIT_FAIL : is_complete(run) ? KV_EXIT_PASS : KV_EXIT_TROUBLE;
}

/* A slowdown takes several runs to find, so it shuts the gate for as long as it is listed. */
static kv_exit gate_on_slowdowns(kv_server *server, const kv_arguments *arguments,
                                 const json_t *run) {
    json_t *page = kv_get(server, "/v1/slowdowns?run=%s", kv_text_at(run, "id"));
    size_t count = json_array_size(kv_at(page, "items"));
    if (count && !kv_option(arguments, "json"))
        kv_print_slowdowns(kv_at(page, "items"), 0);
    if (count)
        kv_note("the gate is shut: %s%zu slowdown%s on %s; see keval accept --help",
                *kv_text_at(page, "next") ? "over " : "", count, count == 1 ? "" : "s",
                kv_text_at(run, "env.target"));
    json_decref(page);
    return count ? KV_EXIT_FAIL : KV_EXIT_PASS;
}

static json_t *changes_of(kv_server *server, const kv_arguments *arguments, const json_t *run) {
    if (!kv_is_id(kv_text_at(run, "id")))
        kv_die("%s sent a run without an id; is it a kevald?", server->url);
    char *path = kv_format("/v1/runs/%s/changes", kv_text_at(run, "id"));
    kv_add_options(&path, arguments, (const char *[]){"baseline", NULL});
    json_t *changes = kv_ask(server, (kv_call){.path = path});
    free(path);
    return changes;
}

kv_exit kv_show_changes(kv_server *server, const kv_arguments *arguments) {
    json_t *runs = chosen_runs(server, arguments), *run;
    kv_exit status = json_array_size(runs) ? KV_EXIT_PASS : KV_EXIT_TROUBLE;
    size_t i;
    json_array_foreach(runs, i, run) {
        json_t *changes = changes_of(server, arguments, run);
        if (kv_option(arguments, "json"))
            kv_print_json(changes);
        else
            print_changes(run, changes);
        if (kv_option(arguments, "gate"))
            status = kv_exit_worse(status, gate(run, changes));
        if (kv_option(arguments, "slowdowns"))
            status = kv_exit_worse(status, gate_on_slowdowns(server, arguments, run));
        json_decref(changes);
    }
    json_decref(runs);
    return status;
}
