/* One single case on its way to a verdict. */
#pragma once

#include "daemon/judge/compare/compare.h"
#include "daemon/judge/judge.h"
#include "daemon/judge/run/guards.h"

/* An exhaustive sweep goes through the kernel this many elements at a time. */
enum { KV_SLAB = 1 << 20 };

typedef struct {
    const kv_judge_context *context;
    kv_session *session;
    int probe;
    bool explains; /* looks for the cause of a failure */
    kv_result *result;

    kv_comparison comparison; /* holds the spec, the tensors and the limits */
    kv_region regions[KV_MAX_INPUTS + 1];
    kv_tally tally;
    uint64_t poison;
    uint64_t input_sums[KV_MAX_INPUTS]; /* the checksums of the inputs as loaded */

    /* Why it ended, or failed a check other than `values`, for the summary. */
    char reason[400];
    char worst_rows[280];     /* a row op's inputs behind its worst mismatch */
    kv_verdict early_verdict; /* skip or error, in place of a judgement */
    bool cancelled;
    bool fatal; /* so slow or broken that a plan should stop here */
} kv_trial;

/* Judges a validated single case into trial->result, all but the summary. Set the first five
 * members, and zero the rest. */
void kv_trial_run(kv_trial *trial, const kv_spec *spec);

uint64_t kv_trial_footprint(const kv_spec *spec);

/* What one call reads and writes. */
uint64_t kv_call_bytes(const kv_spec *spec);

/* The steps that the kinds of trial share. Those that return false have ended it. */
bool kv_trial_end(kv_trial *trial, kv_verdict verdict, const char *reason);
bool kv_trial_continues(kv_trial *trial);
void kv_trial_mark(kv_trial *trial, kv_check check, bool passed);
void kv_trial_fail(kv_trial *trial, kv_check check, const char *kind, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool kv_trial_reserve(kv_trial *trial, bool with_output);
bool kv_trial_load_inputs(kv_trial *trial);
const void *kv_trial_upload(const kv_trial *trial, int tensor);

/* Calls the kernel as the job asks, and judges each output. */
void kv_trial_call_kernel(kv_trial *trial);

/* Judges the output in memory: its values by their tally, or as a sample. */
typedef struct kv_battery kv_battery;
void kv_trial_judge_values(kv_trial *trial, kv_tally *tally);
bool kv_trial_judge_sample(kv_trial *trial, kv_battery *battery, bool next_seed);
