/* JSON objects as the rows of an RFC 4180 table. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* The cell is the member `name`, or `within` that member, the member `key` (or `name` again). A
 * table's columns end with a NULL name. */
typedef struct {
    const char *name, *within, *key;
} kv_csv_column;

extern const kv_csv_column kv_job_columns[], kv_run_columns[], kv_case_columns[],
    kv_failure_columns[], kv_ruling_columns[], kv_slowdown_columns[];

void kv_csv_heading(FILE *out, const kv_csv_column *columns);

/* Lists and objects stay JSON. Text that a spreadsheet would run gets a leading apostrophe. */
void kv_csv_row(FILE *out, const kv_csv_column *columns, const json_t *item);
