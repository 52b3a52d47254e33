/* A run as JUnit XML. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Start with `cases` open and the rest zero. Its text goes to kv_junit_write. */
typedef struct {
    FILE *cases;
    json_t *names; /* how often each has been used */
    long tests, failures, errors, skipped;
    double seconds;
} kv_junit;

void kv_junit_add_job(kv_junit *report, const json_t *job);

/* Adds an error for each missing shard, or for a run that has not ended well, so that no CI reads
 * it as a pass. It ends the adding. */
void kv_junit_add_gaps(kv_junit *report, const json_t *run);

void kv_junit_write(FILE *out, const kv_junit *report, const json_t *run, const char *cases);
