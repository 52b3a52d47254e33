/* The history's items as the cells of tables. */
#include "clients/cli/commands/views.h"
#include "daemon/base/text.h"

#include <string.h>

enum { BUILD_CHARACTERS = 12, SHOWN_HOSTS = 3 };

#define APPEND(cell, ...) kv_text_append((cell)->text, sizeof(cell)->text, __VA_ARGS__)

static void outcome(const json_t *item, kv_value_text *cell) {
    APPEND(cell, "%s", kv_text_at(item, kv_text_is(item, "state", "done") ? "verdict" : "state"));
}

/* A hash is cut short, as git does it. */
static void add_build(kv_value_text *cell, const char *build) {
    bool is_hash = !build[strspn(build, "0123456789abcdef")];
    APPEND(cell, "%.*s", is_hash ? BUILD_CHARACTERS : (int)strlen(build), build);
}

static void build_of_job_or_run(const json_t *item, kv_value_text *cell) {
    const char *commit =
        kv_text_at(item, kv_at(item, "spec") ? "spec.labels.commit" : "labels.commit");
    add_build(cell, *commit ? commit : kv_text_at(item, "env.backend_hash"));
}

/* Of a list of names, or of objects with a host. */
static void add_hosts(kv_value_text *cell, const json_t *list) {
    size_t count = json_array_size(list);
    for (size_t i = 0; i < count && i < SHOWN_HOSTS; i++) {
        const json_t *each = json_array_get(list, i);
        APPEND(cell, "%s%s", i ? "," : "",
               json_is_string(each) ? json_string_value(each) : kv_text_at(each, "host"));
    }
    if (count > SHOWN_HOSTS)
        APPEND(cell, ",+%zu", count - SHOWN_HOSTS);
}

static void hosts(const json_t *item, kv_value_text *cell) {
    const json_t *list = kv_at(item, kv_at(item, "shards") ? "shards" : "hosts");
    if (json_array_size(list))
        add_hosts(cell, list);
    else
        APPEND(cell, "%s", kv_text_at(item, kv_at(item, "env") ? "env.host" : "host"));
}

/* Without the boards that were already bad, whose failures began with another build. */
static void regressed_hosts(const json_t *item, kv_value_text *cell) {
    json_t *all = kv_at(item, "hosts"), *regressed = json_array(), *host;
    const char *build = kv_text_at(json_array_get(all, 0), "first_bad.build");
    size_t i;
    json_array_foreach(all, i, host) {
        if (kv_at(host, "last_good.job") && strcmp(kv_text_at(host, "first_bad.build"), build) == 0)
            json_array_append(regressed, host);
    }
    add_hosts(cell, regressed);
    json_decref(regressed);
}

static void follows(const json_t *item, kv_value_text *cell) {
    const json_t *followed = kv_at(item, "follows.hosts");
    APPEND(cell, "%s", kv_pairs_format(kv_at(item, "follows.labels"), "=", 0).text);
    if (json_array_size(followed))
        APPEND(cell, "%shost ", *cell->text ? ", " : "");
    add_hosts(cell, followed);
}

static void job_of_case(const json_t *item, kv_value_text *cell) {
    APPEND(cell, "%s", kv_text_at(item, kv_at(item, "failure.job") ? "failure.job" : "last.job"));
}

static void marks(const json_t *item, kv_value_text *cell) {
    if (json_is_true(kv_at(item, "retired")))
        APPEND(cell, "retired");
    else if (json_is_true(kv_at(item, "waived")))
        APPEND(cell, "waived");
}

/* The same for a change, which says too if its case is known to be unsteady. */
static void marks_of_change(const json_t *item, kv_value_text *cell) {
    marks(item, cell);
    if (!*cell->text &&
        (kv_text_is(item, "status", "flaky") || kv_text_is(item, "status", "intermittent")))
        APPEND(cell, "%s", kv_text_at(item, "status"));
}

static void scope(const json_t *ruling, kv_value_text *cell) {
    static const char *const names[] = {"case",   "op",   "dtype",     "backend",
                                        "target", "host", "first_slow"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (kv_at(ruling, names[i]))
            APPEND(cell, "%s%s %s", *cell->text ? ", " : "", names[i],
                   kv_text_at(ruling, names[i]));
    if (kv_at(ruling, "labels"))
        APPEND(cell, "%s%s", *cell->text ? ", " : "",
               kv_pairs_format(kv_at(ruling, "labels"), "=", 0).text);
}

static const struct {
    const char *name;
    void (*write)(const json_t *item, kv_value_text *cell);
} made_up[] = {{"(outcome)", outcome},
               {"(build)", build_of_job_or_run},
               {"(hosts)", hosts},
               {"(follows)", follows},
               {"(marks)", marks},
               {"(change's marks)", marks_of_change},
               {"(scope)", scope},
               {"(job)", job_of_case},
               {"(regressed hosts)", regressed_hosts}};

static void plain(const json_t *item, const char *field, kv_value_text *cell) {
    const json_t *value = kv_at(item, field);
    const char *text = kv_text_at(item, field);
    if ((strstr(field, "_at") || strstr(field, ".at")) && strlen(text) > 16)
        APPEND(cell, "%.10s %.5s", text, text + 11);
    else if (strstr(field, "_ns"))
        *cell = kv_duration_format(json_integer_value(value));
    else if (strstr(field, "build"))
        add_build(cell, text);
    else if (!json_is_array(value) || json_array_size(value) > 0)
        *cell = kv_value_format(value, 3);
}

void kv_add_cell(kv_table *table, const json_t *item, const char *field) {
    kv_value_text cell = {""};
    if (*field != '(')
        plain(item, field, &cell);
    for (size_t i = 0; i < sizeof made_up / sizeof *made_up; i++)
        if (strcmp(field, made_up[i].name) == 0)
            made_up[i].write(item, &cell);
    kv_table_add(table, "%s", cell.text);
}

void kv_print_items(const json_t *items, const char *headings, const char *const *fields,
                    int indent) {
    kv_table table = kv_table_start(headings);
    for (size_t i = 0; i < json_array_size(items); i++)
        for (const char *const *field = fields; *field; field++)
            kv_add_cell(&table, json_array_get(items, i), *field);
    kv_table_print(&table, indent);
}

void kv_print_hosts(const json_t *targets, int indent) {
    kv_table table =
        kv_table_start("status,target,host,failing,last report (UTC),last pass or fail");
    const json_t *target, *host;
    size_t t, h;
    json_array_foreach(targets, t, target) {
        json_array_foreach(kv_at(target, "hosts"), h, host) {
            kv_add_cell(&table, host, "status");
            kv_add_cell(&table, target, "target");
            for (const char *const *field =
                     (const char *[]){"host", "failing", "last_report_at", "last_verdict_at", NULL};
                 *field; field++)
                kv_add_cell(&table, host, *field);
        }
    }
    kv_table_print(&table, indent);
}

void kv_print_slowdowns(const json_t *items, int indent) {
    kv_print_items(
        items, "op,dtype,name,backend,target,usual,now,ratio,last fast,first slow,since (UTC),case",
        (const char *[]){"op", "dtype", "name", "backend", "target", "usual_ns", "slow_ns", "ratio",
                         "last_fast.build", "first_slow.build", "first_slow.at", "case", NULL},
        indent);
}

void kv_print_rulings(const json_t *items, int indent) {
    kv_print_items(
        items, "state,scope,cases,expires (UTC),id,reason,link",
        (const char *[]){"state", "(scope)", "cases", "expires_at", "id", "reason", "link", NULL},
        indent);
}
