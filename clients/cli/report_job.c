#include "clients/cli/offer.h"
#include "clients/cli/report.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

enum { ELEMENTS_SHOWN = 4, FIELD_INDENT = 12 };

static kv_value_text figure(const json_t *json, const char *path) {
    return kv_value_format(kv_at(json, path), 3);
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

/* How close a pass came. Its ULPs may not say, since they are huge for a result near zero. */
static kv_value_text limit_used_by(const json_t *job) {
    kv_value_text out = {""};
    double share = json_number_value(kv_at(job, "stats.limit_used"));
    if (share > 0 && kv_text_is(job, "verdict", "pass"))
        kv_text_append(out.text, sizeof out.text, "%.0f%%", 100 * share);
    return out;
}

void kv_add_job_row(kv_table *table, const json_t *job) {
    kv_table_add(table, "%s",
                 kv_at(job, "counts_as") ? kv_text_at(job, "counts_as") : kv_outcome_of(job));
    kv_table_add(table, "%s", kv_text_at(job, "spec.op"));
    kv_table_add(table, "%s", kv_text_at(job, "spec.dtype"));
    kv_table_add(table, "%s", kv_text_at(job, "spec.name"));
    bool judged = kv_integer_at(job, "stats.elements") > 0;
    bool is_offered = !kv_text_is(job, "verdict", "skip");
    kv_table_add(table, "%s", is_offered ? extent_of(job).text : "not offered");
    kv_table_add(table, "%s", judged ? figure(job, "stats.max_ulp").text : "");
    kv_table_add(table, "%s", limit_used_by(job).text);
    kv_table_add(table, "%s", figure(job, "stats.ks.p_value").text);
    kv_table_add(table, "%s",
                 is_offered ? kv_duration_format(kv_integer_at(job, "timing.total_ns")).text : "");
}

static void print_pairs(const char *label, json_t *object, const char *between, int digits) {
    if (json_object_size(object) > 0)
        kv_print_field(label, "%s", kv_pairs_format(object, between, digits).text);
}

/* Enough digits to tell any two values of the type apart. */
static int digits_for(const json_t *spec) {
    const json_t *first = json_array_get(kv_at(spec, "outputs"), 0);
    const json_t *output = first ? first : kv_at(spec, "output");
    return kv_text_is(spec, "dtype", "float64") || kv_text_is(output, "dtype", "float64") ? 17 : 9;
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
    const json_t *shown =
        json_array_get(kv_at(result, "outputs"), kv_integer_at(result, "shown_output"));
    if (shown && i > 0)
        kv_print_field("wrong in", "%s", kv_text_at(shown, "name"));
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
        if (is_new && !kv_text_is(cause, "kind", "low_coverage")) /* it leads the summary */
            kv_print_field(kv_text_is(result, "verdict", "pass") ? "warning" : "cause", "%s",
                           kv_text_at(cause, "detail"));
    }
}

static void print_outputs(const json_t *result) {
    size_t j;
    json_t *output;
    json_array_foreach(kv_at(result, "outputs"), j, output) {
        kv_print_field(j ? "" : "outputs", "%s: %lld of %lld wrong, at most %s ULP",
                       kv_text_at(output, "name"), kv_integer_at(output, "mismatches"),
                       kv_integer_at(output, "elements"), figure(output, "max_ulp").text);
    }
}

bool kv_print_untried(const json_t *job) {
    size_t i;
    json_t *limit;
    json_array_foreach(kv_at(job, "untried"), i, limit) {
        kv_print_field(i ? "" : "untried", "%s", kv_value_format(limit, 0).text);
    }
    return json_array_size(kv_at(job, "untried")) > 0;
}

static bool has_low_coverage(const json_t *job) {
    bool found = false;
    for (size_t i = 0; i < json_array_size(kv_at(job, "diagnosis")); i++)
        found |= kv_text_is(json_array_get(kv_at(job, "diagnosis"), i), "kind", "low_coverage");
    return found && kv_text_is(job, "verdict", "pass");
}

void kv_warn_of_low_coverage(const json_t *jobs) {
    size_t i, count = 0;
    json_t *job, *first = NULL;
    json_array_foreach(jobs, i, job) {
        if (has_low_coverage(job) && count++ == 0)
            first = job;
    }
    if (!first)
        return;
    kv_print(KV_DOUBTFUL, "WARNING  %s %s passed on only %lld of its %lld probes",
             kv_text_at(first, "spec.op"), kv_text_at(first, "spec.dtype"),
             kv_integer_at(first, "probes.pass"), kv_integer_at(first, "probes.total"));
    if (count > 1)
        kv_print(KV_DOUBTFUL, ", and %zu more on under a quarter of theirs", count - 1);
    kv_print(KV_DOUBTFUL, ", which proves little");
    kv_end_line();
}

static kv_value_text duration_of(const json_t *ns) {
    return kv_duration_format((long long)json_number_value(ns));
}

static void print_time(const char *label, const json_t *median, const json_t *interval) {
    kv_print_field(label, "%s (%s to %s)", duration_of(median).text,
                   duration_of(json_array_get(interval, 0)).text,
                   duration_of(json_array_get(interval, 1)).text);
}

static void print_bench(const json_t *timing) {
    const json_t *interval = kv_at(timing, "speedup_interval");
    print_time("median", kv_at(timing, "median_ns"), kv_at(timing, "interval_ns"));
    kv_print_field("rates", "%.3g GB/s, %.3g GFLOP/s", json_number_value(kv_at(timing, "gb_per_s")),
                   json_number_value(kv_at(timing, "flop_per_s")) * 1e-9);
    kv_print_field("calls", "%lld on the %s's clock, %lld of them judged%s",
                   kv_integer_at(timing, "calls"), kv_text_at(timing, "clock"),
                   kv_integer_at(timing, "judged_calls"),
                   json_is_true(kv_at(timing, "stable")) ? "" : "; not stable to 1%");
    if (!interval)
        return;
    print_time("baseline", kv_at(timing, "baseline_median_ns"),
               kv_at(timing, "baseline_interval_ns"));
    kv_print_field("speedup", "%.3g (%.3g to %.3g)", json_number_value(kv_at(timing, "speedup")),
                   json_number_value(json_array_get(interval, 0)),
                   json_number_value(json_array_get(interval, 1)));
}

static void print_figures(const json_t *job) {
    if (kv_at(job, "stats.ks"))
        print_pairs("KS test", kv_at(job, "stats.ks"), " ", 3);
    if (kv_at(job, "stats.max_ulp") && kv_integer_at(job, "stats.elements") > 0)
        kv_print_field("max error", "%s ULP, %s absolute, %s relative, over %lld elements",
                       figure(job, "stats.max_ulp").text, figure(job, "stats.max_abs_error").text,
                       figure(job, "stats.max_rel_error").text,
                       kv_integer_at(job, "stats.elements"));
    print_outputs(job);
    print_pairs("limits", kv_at(job, "limits"), " ", 6);
    kv_print_lines("meets", kv_list_format(kv_at(job, "passes_under")).text);
    print_pairs("checks", kv_at(job, "checks"), " ", 0);
    if (kv_at(job, "timing.median_ns"))
        print_bench(kv_at(job, "timing"));
    else if (kv_integer_at(job, "timing.kernel_ns") > 0 && kv_at(job, "timing.gb_per_s") &&
             !kv_at(job, "probes"))
        kv_print_field("kernel", "%s, %s GB/s",
                       kv_duration_format(kv_integer_at(job, "timing.kernel_ns")).text,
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

/* A plan's first failure is its smallest case, with the evidence too. */
static const json_t *smallest_failure(const json_t *job) {
    const json_t *listed = json_array_get(kv_at(job, "failures"), 0);
    return listed ? listed : kv_at(job, "smallest");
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
    kv_print_lines("name", kv_text_at(job, "spec.name"));
    print_case(job, kv_at(job, "spec.plan") ? "plan" : "shapes");
    kv_print_untried(job);
    if (*kv_offer_as_options(kv_at(job, "suggested")).text)
        kv_print_field("try", "%s", kv_offer_as_options(kv_at(job, "suggested")).text + 1);
    print_figures(job);
    print_causes(job, NULL);
    if (!kv_at(job, "spec.plan"))
        print_wrong_elements(job);
    if (smallest && !json_equal(kv_at(smallest, "spec.shapes"), kv_at(job, "spec.shapes")))
        print_case(smallest, "smallest");
    print_causes(smallest, job);
    if (kv_at(job, "spec.plan"))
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
