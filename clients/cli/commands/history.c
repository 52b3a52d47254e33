/* history: the daemon's lists, as tables. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/views.h"
#include "clients/cli/files.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *route;
    const char *headings; /* of a plain table, or NULL */
    const char *fields[KV_MAX_COLUMNS];
} view;

enum {
    JOBS,
    RUNS,
    CASES,
    COUNTS,
    CHANGES,
    MORNING,
    TARGETS,
    SLOWDOWNS,
    WAIVERS,
    RETIREMENTS,
    ACCEPTANCES,
    VIEW_END
};

static const view views[VIEW_END] = {
    [JOBS] = {"jobs",
              "/v1/jobs",
              "verdict,op,dtype,name,backend,target,host,build,created (UTC),job",
              {"(outcome)", "spec.op", "spec.dtype", "spec.name", "spec.backend", "env.target",
               "env.host", "(build)", "created_at", "id"}},
    [RUNS] = {"runs",
              "/v1/runs",
              "verdict,name,key,backend,target,hosts,build,pass,fail,skip,error,missing "
              "shards,created (UTC),run",
              {"(outcome)", "name", "run_key", "backend", "env.target", "(hosts)", "(build)",
               "counts.pass", "counts.fail", "counts.skip", "counts.error", "missing_shards",
               "created_at", "id"}},
    [CASES] = {"cases",
               "/v1/cases",
               "status,note,op,dtype,name,backend,target,hosts,follows,since (UTC),build,case,job",
               {"status", "(marks)", "op", "dtype", "name", "backend", "target", "(hosts)",
                "(follows)", "since.at", "since_build", "case", "(job)"}},
    [COUNTS] = {.name = "counts", .route = "/v1/history"},
    [CHANGES] = {.name = "changes"},
    [MORNING] = {.name = "morning", .route = "/v1/morning"},
    [TARGETS] = {.name = "targets", .route = "/v1/targets"},
    [SLOWDOWNS] = {.name = "slowdowns", .route = "/v1/slowdowns"},
    [WAIVERS] = {.name = "waivers", .route = "/v1/waivers"},
    [RETIREMENTS] = {.name = "retirements", .route = "/v1/retirements"},
    [ACCEPTANCES] = {.name = "acceptances", .route = "/v1/acceptances"},
};

static int implied_view(const kv_arguments *arguments) {
    if (kv_option(arguments, "gate"))
        return CHANGES;
    if (kv_option(arguments, "group-by") || kv_option(arguments, "bucket"))
        return COUNTS;
    return kv_option(arguments, "status") ? CASES : JOBS;
}

static int chosen_view(const kv_arguments *arguments) {
    if (arguments->operand_count == 0)
        return implied_view(arguments);
    for (int which = 0; which < VIEW_END; which++)
        if (strcmp(arguments->operands[0], views[which].name) == 0) {
            if (which != CHANGES && arguments->operand_count > 1)
                kv_die("unexpected argument \"%s\"; see keval history --help",
                       arguments->operands[1]);
            return which;
        }
    kv_die("history shows jobs, runs, cases, counts, changes, morning, targets, slowdowns, "
           "waivers, retirements or acceptances, not \"%s\"; for one op, use --op",
           arguments->operands[0]);
}

/* A parameter has an underscore where its option has a hyphen, and a switch stands for true. */
void kv_add_options(char **path, const kv_arguments *arguments, const char *const *names) {
    for (; *names; names++) {
        const char *value = kv_option(arguments, *names);
        char *name = kv_duplicate(*names), *hyphen = strchr(name, '-');
        if (hyphen)
            *hyphen = '_';
        if (value)
            kv_add_query(path, name, kv_option_takes_value(*names) ? value : "true");
        free(name);
    }
}

void kv_add_filters(char **path, const kv_arguments *arguments) {
    static const char *const names[] = {
        "op",        "dtype",      "backend",      "host",   "target",  "verdict",
        "state",     "status",     "case",         "run",    "name",    "run-key",
        "until",     "bucket",     "group-by",     "waived", "retired", "withdrawn",
        "first-bad", "first-slow", "silent-after", NULL};
    const char *value;
    kv_add_options(path, arguments, names);
    if (kv_option(arguments, "unwaived"))
        kv_add_query(path, "waived", "false");
    for (size_t i = 0; (value = kv_option_at(arguments, "label", i)); i++) {
        char *label = kv_duplicate(value), *equals = strchr(label, '=');
        if (equals)
            *equals = ':';
        kv_add_query(path, "label", label);
        free(label);
    }
}

static char *path_of(int which, const kv_arguments *arguments) {
    char *path = kv_duplicate(views[which].route);
    bool is_table = !kv_option(arguments, "json") && !kv_option(arguments, "csv");
    kv_add_filters(&path, arguments);
    kv_add_options(&path, arguments,
                   (const char *[]){"since", "limit", "cursor", "baseline", NULL});
    if (which < COUNTS && is_table && !kv_option(arguments, "limit"))
        kv_add_query(&path, "limit", "25");
    if (which == COUNTS && !kv_option(arguments, "group-by") && !kv_option(arguments, "bucket"))
        kv_add_query(&path, "group_by", "op");
    if (kv_option(arguments, "csv"))
        kv_add_query(&path, "format", "csv");
    return path;
}

/* The columns are whatever was grouped by. */
static void print_counts(const json_t *items) {
    char headings[2048] = "";
    const char *key;
    json_t *item, *value;
    size_t i;
    json_object_foreach(json_array_get(items, 0), key, value) {
        kv_text_append(headings, sizeof headings, "%s,", key);
    }
    kv_table table = kv_table_start(headings);
    json_array_foreach(items, i, item) {
        json_object_foreach(item, key, value) {
            kv_table_add(&table, "%s", kv_value_format(value, 3).text);
        }
    }
    kv_table_print(&table, 0);
}

static void print_reply(int which, const json_t *reply) {
    const json_t *items = kv_at(reply, "items");
    if (which == MORNING)
        kv_print_morning(reply);
    else if (json_array_size(items) == 0)
        kv_note("nothing matches");
    else if (which == COUNTS)
        print_counts(items);
    else if (which == TARGETS)
        kv_print_hosts(items, 0);
    else if (which == SLOWDOWNS)
        kv_print_slowdowns(items, 0);
    else if (which >= WAIVERS)
        kv_print_rulings(items, 0);
    else
        kv_print_items(items, views[which].headings, views[which].fields, 0);
    if (*kv_text_at(reply, "next"))
        kv_note("there are more: raise --limit, or add --cursor %s", kv_text_at(reply, "next"));
}

/* By way of a file, so that a retry repeats nothing. */
static void print_csv(kv_server *server, const char *path) {
    char *name = kv_format("%s/history.csv", kv_scratch_folder()), *line = NULL;
    kv_download(server, path, name);
    FILE *file = kv_open(name, "re");
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        kv_print_csv_line(line);
    kv_close(file, name);
    free(line);
    free(name);
}

static void show(int which, kv_server *server, const kv_arguments *arguments) {
    char *path = path_of(which, arguments);
    if (kv_option(arguments, "csv")) {
        print_csv(server, path);
    } else {
        json_t *reply = kv_ask(server, (kv_call){.path = path});
        if (kv_option(arguments, "json"))
            kv_print_json(reply);
        else
            print_reply(which, reply);
        json_decref(reply);
    }
    free(path);
}

static void refuse_mismatches(int which, const kv_arguments *arguments) {
    if (kv_option(arguments, "csv") &&
        ((which >= CHANGES && which <= TARGETS) || kv_option(arguments, "json")))
        kv_die("--csv goes with neither changes, morning, targets nor --json");
    if (kv_option(arguments, "gate") && which != CHANGES)
        kv_die("--gate goes with history changes");
    if (kv_option(arguments, "slowdowns") && !kv_option(arguments, "gate"))
        kv_die("--slowdowns goes with --gate; to list them, use keval history slowdowns");
    if (kv_option(arguments, "waived") && kv_option(arguments, "unwaived"))
        kv_die("give --waived or --unwaived, not both");
    /* An empty filter, as from an unset variable, would have the gate judge some other run. */
    for (const char *const *name = (const char *[]){"run-key", "name", "target", NULL}; *name;
         name++)
        if (kv_option(arguments, "gate") && kv_option(arguments, *name) &&
            !*kv_option(arguments, *name))
            kv_die("--%s is empty", *name);
}

kv_exit kv_command_history(const kv_arguments *arguments) {
    int which = chosen_view(arguments);
    refuse_mismatches(which, arguments);
    kv_session session = kv_session_to_read(arguments);
    kv_exit status = KV_EXIT_PASS;
    if (which == CHANGES)
        status = kv_show_changes(session.server, arguments);
    else
        show(which, session.server, arguments);
    kv_session_close(&session);
    return status;
}
