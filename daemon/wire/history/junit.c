#include "daemon/wire/history/junit.h"

#include "daemon/base/memory.h"
#include "daemon/wire/json.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_REPLAY = 2048 };

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* For content and attributes alike. What XML can't hold at all becomes U+FFFD. */
static void write_text(FILE *out, const char *text) {
    for (; *text; text++) {
        bool nonchar =
            strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0;
        if (strchr("<>&\"\t\n\r", *text))
            fprintf(out, "&#%d;", *text);
        else if (nonchar || (unsigned char)*text < ' ')
            fputs("\xef\xbf\xbd", out);
        else
            fputc(*text, out);
        text += nonchar ? 2 : 0;
    }
}

static void write_attribute(FILE *out, const char *name, const char *value) {
    fprintf(out, " %s=\"", name);
    write_text(out, value);
    fputc('"', out);
}

/* The same each night, so that CI can follow a test: it has the case, and not the seed. */
static char *test_name(kv_junit *report, const json_t *job) {
    const json_t *spec = json_object_get(job, "spec"), *shapes = json_object_get(spec, "shapes");
    char *extent = shapes ? kv_json_dump(shapes) : kv_format("%s plan", text_of(spec, "plan"));
    const char *given = text_of(spec, "name");
    char *name =
        kv_format("%s%s%s %s %s on %s, case %s", given, *given ? ": " : "", text_of(spec, "op"),
                  text_of(spec, "dtype"), extent, text_of(spec, "backend"), text_of(job, "case"));
    if (!report->names)
        report->names = json_object();
    json_int_t uses = json_integer_value(json_object_get(report->names, name)) + 1;
    json_object_set_new(report->names, name, json_integer(uses));
    char *unique = uses > 1 ? kv_format("%s #%lld", name, uses) : kv_duplicate(name);
    free(extent);
    free(name);
    return unique;
}

static void open_case(kv_junit *report, const char *group, const char *name, double seconds) {
    report->tests++;
    report->seconds += seconds;
    fputs("    <testcase", report->cases);
    write_attribute(report->cases, "classname", group);
    write_attribute(report->cases, "name", name);
    fprintf(report->cases, " time=\"%.3f\">", seconds);
}

static void write_details(FILE *out, const json_t *job) {
    const json_t *spec = json_object_get(job, "spec");
    size_t index;
    json_t *diagnosis;
    write_text(out, text_of(job, "summary"));
    json_array_foreach(json_object_get(job, "diagnosis"), index, diagnosis) {
        fputc('\n', out);
        write_text(out, text_of(diagnosis, "detail"));
    }
    fputs("\nReplay: keval replay ", out);
    write_text(out, text_of(job, "id"));
    char *replay = kv_json_dump(spec);
    if (strlen(replay) <= LONGEST_REPLAY) {
        fputs("\nSpec: ", out);
        write_text(out, replay);
    }
    free(replay);
}

/* `job` is NULL where there is nothing more to say. */
static void write_outcome(kv_junit *report, const char *element, const char *message,
                          const json_t *job) {
    *(*element == 'f'   ? &report->failures
      : *element == 'e' ? &report->errors
                        : &report->skipped) += 1;
    fprintf(report->cases, "<%s", element);
    write_attribute(report->cases, "message", message);
    fputc('>', report->cases);
    if (job)
        write_details(report->cases, job);
    fprintf(report->cases, "</%s>", element);
}

static void write_job_outcome(kv_junit *report, const json_t *job) {
    static const struct {
        const char *counts_as, *element, *preface;
    } outcomes[] = {{"pass", NULL, ""},
                    {"fail", "failure", ""},
                    {"xpass", "failure", "expected to fail, but passed: "},
                    {"xfail", "skipped", "known failure: "},
                    {"skip", "skipped", ""},
                    {"error", "error", ""}};
    const char *counts_as = text_of(job, *text_of(job, "counts_as") ? "counts_as" : "verdict");
    for (size_t i = 0; i < sizeof outcomes / sizeof *outcomes; i++) {
        if (strcmp(counts_as, outcomes[i].counts_as) != 0)
            continue;
        const char *reason = text_of(json_object_get(job, "spec"), "reason");
        bool known = *outcomes[i].preface && *reason;
        char *message =
            kv_format("%s%s", outcomes[i].preface, known ? reason : text_of(job, "summary"));
        if (outcomes[i].element)
            write_outcome(report, outcomes[i].element, message, job);
        free(message);
        return;
    }
    char *message = kv_format("the job has no verdict: it is %s", text_of(job, "state"));
    write_outcome(report, "error", message, NULL);
    free(message);
}

void kv_junit_add_job(kv_junit *report, const json_t *job) {
    char *name = test_name(report, job);
    double ns = json_number_value(json_object_get(json_object_get(job, "timing"), "total_ns"));
    open_case(report, text_of(json_object_get(job, "spec"), "op"), name, ns / 1e9);
    write_job_outcome(report, job);
    fputs("</testcase>\n", report->cases);
    free(name);
}

static void add_gap(kv_junit *report, char *owned_name, const char *message) {
    open_case(report, "run", owned_name, 0);
    write_outcome(report, "error", message, NULL);
    fputs("</testcase>\n", report->cases);
    free(owned_name);
}

void kv_junit_add_gaps(kv_junit *report, const json_t *run) {
    const char *state = text_of(run, "state");
    size_t index;
    json_t *shard;
    json_array_foreach(json_object_get(run, "missing_shards"), index, shard) {
        add_gap(report, kv_format("shard %lld", json_integer_value(shard)), "it has not reported");
    }
    bool looks_clean = !report->errors && !report->failures;
    if ((strcmp(state, "done") != 0 && strcmp(state, "incomplete") != 0) ||
        (looks_clean && strcmp(text_of(run, "verdict"), "error") == 0))
        add_gap(report, kv_format("the run is %s", state), "not all of its jobs were judged");
    json_decref(report->names);
    report->names = NULL;
}

static void open_suite(FILE *out, const char *element, const kv_junit *report, const json_t *run) {
    fputs(element, out);
    write_attribute(out, "name", *text_of(run, "name") ? text_of(run, "name") : "keval");
    fprintf(out, " tests=\"%ld\" failures=\"%ld\" errors=\"%ld\" time=\"%.3f\"", report->tests,
            report->failures, report->errors, report->seconds);
}

static void write_property(FILE *out, const char *prefix, const char *name, const char *value) {
    fprintf(out, "      <property name=\"%s", prefix);
    write_text(out, name);
    fputc('"', out);
    write_attribute(out, "value", value);
    fputs("/>\n", out);
}

void kv_junit_write(FILE *out, const kv_junit *report, const json_t *run, const char *cases) {
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    open_suite(out, "<testsuites", report, run);
    open_suite(out, ">\n  <testsuite", report, run);
    fprintf(out, " skipped=\"%ld\"", report->skipped);
    write_attribute(out, "timestamp", text_of(run, "created_at"));
    fputs(">\n    <properties>\n", out);
    write_property(out, "", "run", text_of(run, "id"));
    write_property(out, "", "target", text_of(json_object_get(run, "env"), "target"));
    json_t *labels = json_object_get(run, "labels"), *value;
    const char *key;
    json_object_foreach(labels, key, value) {
        write_property(out, "label:", key, text_of(labels, key));
    }
    fprintf(out, "    </properties>\n%s  </testsuite>\n</testsuites>\n", cases);
}
