/* A result in one sentence. */
#pragma once

#include "daemon/judge/compare/tally.h"
#include "daemon/ops/op.h"

/* Starts a summary: "remainder float32 on mine: ". */
void kv_summary_begin(const kv_spec *spec, kv_result *result);

/* "typical inputs pass; 1151 wide inputs fail", where that is so. False if it wrote nothing. */
bool kv_summary_add_classes(kv_result *result);

/* How close a pass came: ", at most 2 ULP off", or ", using at most 40% of the limit". */
void kv_summary_add_accuracy(kv_result *result);

/* Where other arithmetic would have passed a failure, says so ahead of the rest of its summary. */
void kv_summary_lead_with_compute(kv_result *result);

/* What a single case's summary tells besides its result. */
typedef struct {
    kv_tally tally;
    char reason[400];     /* why it ended, or failed a check other than `values` */
    char worst_rows[256]; /* the inputs behind a row op's worst element */
} kv_evidence;

void kv_summarise_case(const kv_spec *spec, const kv_evidence *evidence, kv_result *result);

/* What follows the start. */
const char *kv_summary_body(const kv_result *result);

void kv_summary_add(kv_result *result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
