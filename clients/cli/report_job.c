#include "clients/cli/report.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

enum { ELEMENTS_SHOWN = 4, FIELD_INDENT = 12 };

static kv_value_text figure(const json_t *json, const char *path) {
    return kv_value_format(kv_at(json, path), 3);
}

static kv_value_text duration(long long ns) {
    kv_value_text out = {""};
    if (ns >= 999500000)
        kv_text_append(out.text, sizeof out.text, "%.1f s", ns * 1e-9);
    else if (ns >= 999500)
        kv_text_append(out.text, sizeof out.text, "%.3g ms", ns * 1e-6);
    else if (ns > 0)
        kv_text_append(out.text, sizeof out.text, "%.3g us", ns * 1e-3);
    return out;
}

/* Such as "[2,4] [4]", or "57 probes". */
static kv_value_text extent_of(const json_t *job) {
    kv_value_text out = {""};
    long long failed = kv_integer_at(job, "probes.fail"),
              skipped = kv_integer_at(job, "probes.skip");
    if (kv_at(job, "probes"))
        kv_text_append(out.text, sizeof out.text, "%lld probes",
                       kv_integer_at(job, "probes.total"));
    else if (kv_at(job, "spec.plan"))
        kv_text_append(out.text, sizeof out.text, "%s plan", kv_text_at(job, "spec.plan"));
    if (failed)
        kv_text_append(out.text, sizeof out.text, ", %lld fail", failed);
    if (skipped)
        kv_text_append(out.text, sizeof out.text, ", %lld skipped", skipped);
    return *out.text ? out : kv_list_format(kv_at(job, "spec.shapes"));
}

void kv_add_job_row(kv_table *table, const json_t *job) {
    kv_table_add(table, "%s",
                 kv_at(job, "counts_as") ? kv_text_at(job, "counts_as") : kv_outcome_of(job));
    kv_table_add(table, "%s", kv_text_at(job, "spec.op"));
    kv_table_add(table, "%s", kv_text_at(job, "spec.dtype"));
    bool judged = kv_integer_at(job, "stats.elements") > 0;
    bool is_offered = !kv_text_is(job, "verdict", "skip");
    kv_table_add(table, "%s", is_offered ? extent_of(job).text : "not offered");
    kv_table_add(table, "%s", judged ? figure(job, "stats.max_ulp").text : "");
    kv_table_add(table, "%s", figure(job, "stats.ks.p_value").text);
    kv_table_add(table, "%s",
                 is_offered ? duration(kv_integer_at(job, "timing.total_ns")).text : "");
}

static void print_pairs(const char *label, json_t *object, const char *between, int digits) {
    if (json_object_size(object) > 0)
        kv_print_field(label, "%s", kv_pairs_format(object, between, digits).text);
}

/* Enough digits to tell any two values of the type apart. */
static int digits_for(const json_t *spec) {
    return kv_text_is(spec, "dtype", "float64") || kv_text_is(spec, "output.dtype", "float64") ? 17
                                                                                               : 9;
}

static void print_wrong_elements(const json_t *result) {
    kv_table table = kv_table_start("index,inputs,expected,actual,ULP");
    int digits = digits_for(kv_at(result, "spec"));
    size_t i;
    json_t *element;
    json_array_foreach(kv_at(result, "worst"), i, element) {
        if (i == ELEMENTS_SHOWN || !json_is_true(kv_at(element, "wrong")))
            break;
        json_t *inputs = kv_at(element, "inputs");
        kv_table_add(&table, "%s", figure(element, "index").text);
        kv_table_add(&table, "%s",
                     json_array_size(inputs) ? kv_value_format(inputs, digits).text : "");
        kv_table_add(&table, "%s", kv_value_format(kv_at(element, "expected"), digits).text);
        kv_table_add(&table, "%s", kv_value_format(kv_at(element, "actual"), digits).text);
        kv_table_add(&table, "%s", figure(element, "ulp").text);
    }
    kv_table_print(&table, FIELD_INDENT);
}

static void print_causes(const json_t *result, const json_t *already_shown) {
    size_t i, j;
    json_t *cause, *shown;
    json_array_foreach(kv_at(result, "diagnosis"), i, cause) {
        bool is_new = true;
        json_array_foreach(kv_at(already_shown, "diagnosis"), j, shown) {
            is_new = is_new && !kv_text_is(shown, "kind", kv_text_at(cause, "kind"));
        }
        if (is_new)
            kv_print_field(kv_text_is(result, "verdict", "pass") ? "warning" : "cause", "%s",
                           kv_text_at(cause, "detail"));
    }
}

static void print_figures(const json_t *job) {
    if (kv_at(job, "stats.ks"))
        print_pairs("KS test", kv_at(job, "stats.ks"), " ", 3);
    if (kv_at(job, "stats.max_ulp") && kv_integer_at(job, "stats.elements") > 0)
        kv_print_field("max error", "%s ULP, %s absolute, %s relative, over %lld elements",
                       figure(job, "stats.max_ulp").text, figure(job, "stats.max_abs_error").text,
                       figure(job, "stats.max_rel_error").text,
                       kv_integer_at(job, "stats.elements"));
    print_pairs("limits", kv_at(job, "limits"), " ", 6);
    kv_print_lines("meets", kv_list_format(kv_at(job, "passes_under")).text);
    print_pairs("checks", kv_at(job, "checks"), " ", 0);
    if (kv_integer_at(job, "timing.kernel_ns") > 0 && kv_at(job, "timing.gb_per_s") &&
        !kv_at(job, "probes"))
        kv_print_field("kernel", "%s, %s GB/s",
                       duration(kv_integer_at(job, "timing.kernel_ns")).text,
                       figure(job, "timing.gb_per_s").text);
}

static void print_case(const json_t *result, const char *label) {
    kv_print_field(label, "%s", extent_of(result).text);
    print_pairs("params", kv_at(result, "spec.params"), "=", 9);
    if (kv_at(result, "spec.scalar"))
        kv_print_field(
            "scalar", "%s",
            kv_value_format(kv_at(result, "spec.scalar"), digits_for(kv_at(result, "spec"))).text);
}

static void print_headline(const json_t *job) {
    const char *outcome = kv_outcome_of(job), *summary = kv_text_at(job, "summary");
    kv_print(kv_style_of(outcome), "%s", outcome);
    if (*summary)
        kv_print(KV_BOLD, "  %s", summary);
    else
        kv_print(KV_BOLD, "  %s %s", kv_text_at(job, "spec.op"), kv_text_at(job, "spec.dtype"));
    kv_end_line();
}

static const json_t *smallest_failure(const json_t *job) {
    return json_array_get(kv_at(job, "failures"), 0);
}

static void print_way_back(const kv_session *session, const json_t *job) {
    const json_t *smallest = smallest_failure(job);
    if (!session->is_forgetful)
        kv_print_field("job", "%s on %s (%s), %s", kv_text_at(job, "id"),
                       kv_text_at(job, "env.host"), kv_text_at(job, "env.target"),
                       kv_text_at(job, "created_at"));
    if (kv_text_is(job, "verdict", "fail"))
        kv_print_replay(session, kv_at(smallest ? smallest : job, "spec"));
}

void kv_report_job_briefly(const kv_session *session, const json_t *job) {
    print_headline(job);
    print_way_back(session, job);
}

void kv_report_job(const kv_session *session, const json_t *job) {
    const json_t *smallest = smallest_failure(job);
    print_headline(job);
    print_case(job, kv_at(job, "spec.plan") ? "plan" : "shapes");
    print_figures(job);
    print_causes(job, NULL);
    if (smallest) {
        print_case(smallest, "smallest");
        print_causes(smallest, job);
    }
    print_wrong_elements(smallest ? smallest : job);
    kv_print_lines("log", kv_text_at(job, "log"));
    print_pairs("labels", kv_at(job, "spec.labels"), "=", 0);
    print_way_back(session, job);
}

kv_exit kv_conclude(const kv_session *session, json_t *document) {
    if (kv_option(session->arguments, "json"))
        kv_print_json(document);
    else if (kv_is_run(document))
        kv_report_run(session, document);
    else
        kv_report_job(session, document);
    kv_exit status = kv_exit_of(document);
    json_decref(document);
    return status;
}
