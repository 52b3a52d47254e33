#include "daemon/wire/history/csv.h"

#include "daemon/wire/json.h"

#include <stdlib.h>
#include <string.h>

/* Users' scripts may count columns, so new ones go last. */
const kv_csv_column kv_job_columns[] = {
    {.name = "id"},
    {.name = "created_at"},
    {.name = "finished_at"},
    {.name = "state"},
    {.name = "verdict"},
    {.name = "op", .within = "spec"},
    {.name = "dtype", .within = "spec"},
    {.name = "shapes", .within = "spec"},
    {.name = "plan", .within = "spec"},
    {.name = "seed", .within = "spec"},
    {.name = "backend", .within = "spec"},
    {.name = "host", .within = "env"},
    {.name = "target", .within = "env"},
    {.name = "case"},
    {.name = "run"},
    {.name = "counts_as"},
    {.name = "elements", .within = "stats"},
    {.name = "mismatches", .within = "stats"},
    {.name = "max_ulp", .within = "stats"},
    {.name = "max_abs_error", .within = "stats"},
    {.name = "limit_used", .within = "stats"},
    {.name = "kernel_ns", .within = "timing"},
    {.name = "labels", .within = "spec"},
    {.name = "summary"},
    {.name = "backend_hash", .within = "env"},
    {.name = "name", .within = "spec"},
    {0},
};

const kv_csv_column kv_run_columns[] = {
    {.name = "id"},
    {.name = "created_at"},
    {.name = "finished_at"},
    {.name = "state"},
    {.name = "verdict"},
    {.name = "name"},
    {.name = "run_key"},
    {.name = "backend"},
    {.name = "host", .within = "env"},
    {.name = "target", .within = "env"},
    {.name = "total"},
    {.name = "pass", .within = "counts"},
    {.name = "fail", .within = "counts"},
    {.name = "skip", .within = "counts"},
    {.name = "error", .within = "counts"},
    {.name = "xfail", .within = "counts"},
    {.name = "xpass", .within = "counts"},
    {.name = "cancelled", .within = "counts"},
    {.name = "missing_shards"},
    {.name = "labels"},
    {0},
};

const kv_csv_column kv_case_columns[] = {
    {.name = "case"},
    {.name = "op"},
    {.name = "dtype"},
    {.name = "backend"},
    {.name = "target"},
    {.name = "host"},
    {.name = "status"},
    {"since_job", "since", "job"},
    {"since_at", "since", "at"},
    {"last_job", "last", "job"},
    {"last_at", "last", "at"},
    {"last_verdict", "last", "verdict"},
    {.name = "summary", .within = "last"},
    {.name = "waived"},
    {.name = "since_build"},
    {"last_build", "last", "build"},
    {"last_host", "last", "host"},
    {"failure_job", "failure", "job"},
    {"failure_summary", "failure", "summary"},
    {.name = "follows"},
    {.name = "name"},
    {0},
};

const kv_csv_column kv_ruling_columns[] = {
    {.name = "id"},         {.name = "state"},   {.name = "case"},       {.name = "op"},
    {.name = "dtype"},      {.name = "backend"}, {.name = "target"},     {.name = "host"},
    {.name = "labels"},     {.name = "reason"},  {.name = "link"},       {.name = "created_at"},
    {.name = "expires_at"}, {.name = "cases"},   {.name = "first_slow"}, {0},
};

const kv_csv_column kv_slowdown_columns[] = {
    {.name = "case"},
    {.name = "op"},
    {.name = "dtype"},
    {.name = "name"},
    {.name = "backend"},
    {.name = "target"},
    {.name = "cpu"},
    {.name = "measure"},
    {.name = "usual_ns"},
    {.name = "slow_ns"},
    {.name = "ratio"},
    {"last_fast_build", "last_fast", "build"},
    {"first_slow_build", "first_slow", "build"},
    {"first_slow_at", "first_slow", "at"},
    {"first_slow_job", "first_slow", "job"},
    {0},
};

const kv_csv_column kv_failure_columns[] = {
    {.name = "op"},     {.name = "verdict"}, {.name = "diagnosis"}, {.name = "count"},
    {.name = "dtypes"}, {.name = "job"},     {.name = "summary"},   {0},
};

static void write_cell(FILE *out, const char *text, bool is_users) {
    const char *quote = strpbrk(text, ",;\"\r\n\t") ? "\"" : "";
    char first = text[strspn(text, " ")];
    fputs(quote, out);
    if (is_users && first && strchr("=+-@\t\r", first))
        fputc('\'', out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quote, out);
}

static void write_value(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        write_cell(out, json_string_value(value), true);
    } else if (value && !json_is_null(value)) {
        char *text = kv_json_dump(value);
        write_cell(out, text, false);
        free(text);
    }
}

void kv_csv_heading(FILE *out, const kv_csv_column *columns) {
    for (; columns->name; columns++) {
        write_cell(out, columns->name, true);
        fputs(columns[1].name ? "," : "\r\n", out);
    }
}

void kv_csv_row(FILE *out, const kv_csv_column *columns, const json_t *item) {
    for (; columns->name; columns++) {
        const json_t *parent = columns->within ? json_object_get(item, columns->within) : item;
        write_value(out, json_object_get(parent, columns->key ? columns->key : columns->name));
        fputs(columns[1].name ? "," : "\r\n", out);
    }
}
