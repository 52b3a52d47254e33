/* history morning: what is newly broken, where, and who didn't report. */
#include "clients/cli/commands/views.h"
#include "clients/cli/terminal.h"

enum { INDENT = 2 };

static void start_section(const char *title) {
    kv_end_line();
    kv_print(KV_BOLD, "%s", title);
    kv_end_line();
}

static void print_cases(const json_t *cases, const char *hosts) {
    kv_print_items(cases, "op,dtype,name,backend,target,hosts,follows,case,failing job",
                   (const char *[]){"op", "dtype", "name", "backend", "target", hosts, "(follows)",
                                    "case", "failure.job", NULL},
                   INDENT);
}

static void print_side(const char *label, const json_t *side) {
    const char *build = kv_text_at(side, "build"), *at = kv_text_at(side, "at");
    kv_print(KV_BOLD, "%s %s%s(%.10s)", label, build, *build ? " " : "", at);
}

static void print_rest(const json_t *shown, long long count) {
    long long more = count - (long long)json_array_size(shown);
    if (more > 0) {
        kv_print(KV_DIM, "%*sand %lld more", INDENT, "", more);
        kv_end_line();
    }
}

static void print_regression(const json_t *regression) {
    const json_t *cases = kv_at(regression, "cases");
    kv_end_line();
    kv_print(KV_BAD, "Regressed");
    print_side(": last good", kv_at(regression, "last_good"));
    print_side(", first bad", kv_at(regression, "first_bad"));
    kv_end_line();
    print_cases(cases, "(regressed hosts)");
    print_rest(cases, kv_integer_at(regression, "count"));
}

static void print_counts(const json_t *counts) {
    kv_print(KV_BOLD,
             "%lld failing, of which %lld regressed; %lld flaky; %lld waived; %lld passing",
             kv_integer_at(counts, "failing"), kv_integer_at(counts, "regressed"),
             kv_integer_at(counts, "flaky"), kv_integer_at(counts, "waived"),
             kv_integer_at(counts, "passing"));
    kv_end_line();
}

/* False, with nothing printed, if the list is empty. */
static bool start_list(const json_t *list, const char *title) {
    if (json_array_size(list))
        start_section(title);
    return json_array_size(list);
}

void kv_print_morning(const json_t *morning) {
    const json_t *list = kv_at(morning, "regressions");
    print_counts(kv_at(morning, "counts"));
    for (size_t i = 0; i < json_array_size(list); i++)
        print_regression(json_array_get(list, i));
    if (start_list(list = kv_at(morning, "other_failures"), "Other failures"))
        print_cases(list, "(hosts)");
    if (start_list(list = kv_at(morning, "silent"), "Silent boards"))
        kv_print_hosts(list, INDENT);
    if (start_list(list = kv_at(morning, "incomplete_runs"), "Incomplete runs"))
        kv_print_items(
            list, "name,backend,target,created (UTC),run,summary",
            (const char *[]){"name", "backend", "target", "created_at", "id", "summary", NULL},
            INDENT);
    if (start_list(list = kv_at(morning, "flaky"), "Flaky or intermittent"))
        print_cases(list, "(hosts)");
    if (start_list(list = kv_at(morning, "slowdowns.items"), "Slowdowns")) {
        kv_print_slowdowns(list, INDENT);
        print_rest(list, kv_integer_at(morning, "slowdowns.count"));
    }
    if (start_list(list = kv_at(morning, "expiring_waivers"), "Waivers about to expire"))
        kv_print_rulings(list, INDENT);
}
