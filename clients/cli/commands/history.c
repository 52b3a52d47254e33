/* history: the daemon's lists, as tables. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/report.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *route;
    const char *headings;
    const char *fields[KV_MAX_COLUMNS];
} view;

enum { JOBS, RUNS, CASES, COUNTS, CHANGES, VIEW_END };

static const view views[VIEW_END] = {
    [JOBS] = {"jobs",
              "/v1/jobs",
              "verdict,op,dtype,backend,target,created (UTC),job",
              {"verdict", "spec.op", "spec.dtype", "spec.backend", "env.target", "created_at",
               "id"}},
    [RUNS] =
        {"runs",
         "/v1/runs",
         "verdict,name,key,backend,target,pass,fail,skip,error,missing shards,created (UTC),run",
         {"verdict", "name", "run_key", "backend", "env.target", "counts.pass", "counts.fail",
          "counts.skip", "counts.error", "missing_shards", "created_at", "id"}},
    [CASES] = {"cases",
               "/v1/cases",
               "status,op,dtype,backend,target,since (UTC),case,last job",
               {"status", "op", "dtype", "backend", "target", "since.at", "case", "last.job"}},
    [COUNTS] = {.name = "counts", .route = "/v1/history"},
    [CHANGES] = {"changes",
                 "/v1/runs",
                 "change,op,dtype,before,after,job,summary",
                 {"op", "dtype", "before.verdict", "after.verdict", "job", "summary"}},
};

static int chosen_view(const kv_arguments *arguments) {
    if (arguments->operand_count == 0) {
        if (kv_option(arguments, "group-by") || kv_option(arguments, "bucket"))
            return COUNTS;
        return kv_option(arguments, "status") ? CASES : JOBS;
    }
    for (int which = 0; which < VIEW_END; which++)
        if (strcmp(arguments->operands[0], views[which].name) == 0) {
            if (which != CHANGES && arguments->operand_count > 1)
                kv_die("unexpected argument \"%s\"; see keval history --help",
                       arguments->operands[1]);
            return which;
        }
    kv_die("history shows jobs, runs, cases, counts or changes, not \"%s\"; for one op, use --op",
           arguments->operands[0]);
}

static void add_options(char **path, const kv_arguments *arguments, const char *const *names) {
    for (; *names; names++)
        if (kv_option(arguments, *names))
            kv_add_query(path, *names, kv_option(arguments, *names));
}

/* All but --since. */
static void add_filters(char **path, const kv_arguments *arguments) {
    static const char *const same_name[] = {"op",      "dtype", "backend", "host", "target",
                                            "verdict", "state", "status",  "case", "run",
                                            "name",    "until", "bucket",  NULL};
    const char *value;
    add_options(path, arguments, same_name);
    if ((value = kv_option(arguments, "group-by")))
        kv_add_query(path, "group_by", value);
    for (size_t i = 0; (value = kv_option_at(arguments, "label", i)); i++) {
        char *label = kv_duplicate(value), *equals = strchr(label, '=');
        if (equals)
            *equals = ':';
        kv_add_query(path, "label", label);
        free(label);
    }
}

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
        add_filters(&path, arguments);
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

/* The run named, or else the latest that the filters match. */
static char *changes_path(kv_server *server, const kv_arguments *arguments) {
    if (arguments->operand_count > 1) {
        if (!kv_is_id(arguments->operands[1]))
            kv_die("\"%s\" is not a run's id; to go by name, use --name", arguments->operands[1]);
        return kv_format("/v1/runs/%s/changes", arguments->operands[1]);
    }
    json_t *run = latest_run(server, arguments);
    const char *id = kv_text_at(run, "id");
    if (!kv_is_id(id))
        kv_die("no run matches");
    char *path = kv_format("/v1/runs/%s/changes", id);
    json_decref(run);
    return path;
}

static char *path_of(int which, kv_server *server, const kv_arguments *arguments) {
    char *path =
        which == CHANGES ? changes_path(server, arguments) : kv_duplicate(views[which].route);
    bool is_table = !kv_option(arguments, "json") && !kv_option(arguments, "csv");
    if (which != CHANGES) {
        add_filters(&path, arguments);
        add_options(&path, arguments, (const char *[]){"since", "limit", "cursor", NULL});
    }
    if (which < COUNTS && is_table && !kv_option(arguments, "limit"))
        kv_add_query(&path, "limit", "25");
    if (which == COUNTS && !kv_option(arguments, "group-by") && !kv_option(arguments, "bucket"))
        kv_add_query(&path, "group_by", "op");
    if (kv_option(arguments, "baseline"))
        kv_add_query(&path, "baseline", kv_option(arguments, "baseline"));
    if (kv_option(arguments, "csv"))
        kv_add_query(&path, "format", "csv");
    return path;
}

static void add_cells(kv_table *table, const json_t *item, const char *const *fields) {
    for (; *fields; fields++) {
        const json_t *value = kv_at(item, *fields);
        const char *text = kv_text_at(item, *fields);
        if (strcmp(*fields, "verdict") == 0)
            kv_table_add(table, "%s",
                         kv_text_is(item, "state", "done") ? text : kv_text_at(item, "state"));
        else if ((strstr(*fields, "_at") || strstr(*fields, ".at")) && strlen(text) > 16)
            kv_table_add(table, "%.10s %.5s", text, text + 11);
        else if (json_is_array(value) && json_array_size(value) == 0)
            kv_table_add(table, "%s", "");
        else
            kv_table_add(table, "%s", kv_value_format(value, 3).text);
    }
}

static void print_list(const view *shown, const json_t *items) {
    kv_table table = kv_table_start(shown->headings);
    for (size_t i = 0; i < json_array_size(items); i++)
        add_cells(&table, json_array_get(items, i), shown->fields);
    kv_table_print(&table, 0);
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

/* Few changes in a run that is only partly there are no good news. */
static void warn_if_partial(kv_server *server, const char *id) {
    json_t *run = kv_get(server, "/v1/runs/%s", id);
    if (!kv_text_is(run, "state", "done"))
        kv_print_field("note", "the run is %s, so these may not be all: %s",
                       kv_text_at(run, "state"), kv_text_at(run, "summary"));
    json_decref(run);
}

static void print_changes(kv_server *server, const json_t *changes) {
    static const char *const kinds[] = {"regressed", "missing", "drifted",
                                        "slower",    "fixed",   "new"};
    kv_table table = kv_table_start(views[CHANGES].headings);
    char counts[256] = "";
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        const json_t *items = kv_at(changes, kinds[k]);
        kv_text_append(counts, sizeof counts, "%s%zu %s", k ? ", " : "", json_array_size(items),
                       kinds[k]);
        for (size_t i = 0; i < json_array_size(items); i++) {
            kv_table_add(&table, "%s", kinds[k]);
            add_cells(&table, json_array_get(items, i), views[CHANGES].fields);
        }
    }
    kv_table_print(&table, 0);
    const char *baseline = kv_text_at(changes, "baseline");
    kv_print(KV_BOLD, "%s", counts);
    kv_end_line();
    kv_print_field("run", "%s", kv_text_at(changes, "run"));
    kv_print_field("baseline", "%s", *baseline ? baseline : "none: this is the first such run");
    warn_if_partial(server, kv_text_at(changes, "run"));
}

static void print_reply(int which, kv_server *server, const json_t *reply) {
    const json_t *items = kv_at(reply, "items");
    if (which == CHANGES)
        print_changes(server, reply);
    else if (json_array_size(items) == 0)
        kv_note("nothing matches");
    else if (which == COUNTS)
        print_counts(items);
    else
        print_list(&views[which], items);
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

kv_exit kv_command_history(const kv_arguments *arguments) {
    int which = chosen_view(arguments);
    if (kv_option(arguments, "csv") && (which == CHANGES || kv_option(arguments, "json")))
        kv_die("--csv goes with neither changes nor --json");
    kv_session session = kv_session_to_read(arguments);
    char *path = path_of(which, session.server, arguments);
    if (kv_option(arguments, "csv")) {
        print_csv(session.server, path);
    } else {
        json_t *reply = kv_ask(session.server, (kv_call){.path = path});
        if (kv_option(arguments, "json"))
            kv_print_json(reply);
        else
            print_reply(which, session.server, reply);
        json_decref(reply);
    }
    free(path);
    kv_session_close(&session);
    return KV_EXIT_PASS;
}
