/* One single case on its way to a verdict, and the steps that its kinds share. */
#pragma once

#include "daemon/judge/compare/compare.h"
#include "daemon/judge/explain/copies.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/judge/run/context.h"
#include "daemon/judge/run/guards.h"
#include "daemon/judge/sampler/battery.h"

/* An exhaustive sweep goes through the kernel this many elements at a time. */
enum { KV_SLAB = 1 << 20 };

/* A bench's regions have room for each call's tensors to lie this much further on. */
enum { KV_ADDRESS_STEP = 256, KV_ROOM_TO_MOVE = KV_BENCH_CALLS * KV_ADDRESS_STEP };

/* Set the first five members, and zero the rest. */
typedef struct {
    const kv_judge_context *context;
    kv_session *session;
    int probe;
    bool explains; /* looks for the cause of a failure */
    kv_result *result;

    kv_right_outputs *earlier; /* the job's, or NULL */
    bool is_timed;             /* by a bench */

    kv_comparison comparison; /* holds the spec and the tensors, and is turned to one output */
    kv_region regions[KV_MAX_TENSORS];
    uint64_t poisons[KV_MAX_OUTPUTS];
    bool is_poisoned;
    uint64_t input_sums[KV_MAX_INPUTS]; /* the checksums of the inputs as loaded */

    kv_evidence evidence;
    kv_verdict early_verdict; /* skip or error, in place of a judgement */
    bool spares_search;       /* for a single change, which takes a while */
    bool cancelled;
    bool fatal; /* so slow or broken that a plan should stop here */
} kv_trial;

/* Those that return false have ended it. */
bool kv_trial_end(kv_trial *trial, kv_verdict verdict, const char *reason);
bool kv_trial_continues(kv_trial *trial);
void kv_trial_mark(kv_trial *trial, kv_check check, bool passed);
void kv_trial_fail(kv_trial *trial, kv_check check, const char *kind, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
const void *kv_trial_upload(const kv_trial *trial, int tensor);

/* Gives memory to the first `tensors` of the list. */
bool kv_trial_reserve(kv_trial *trial, int tensors);
bool kv_trial_load_inputs(kv_trial *trial);

/* Turns the comparison to an output. */
void kv_trial_select(kv_trial *trial, int output);

/* Selects the first output, and readies its reference until kv_trial_release. */
bool kv_trial_prepare(kv_trial *trial);
void kv_trial_release(kv_trial *trial);

/* Tallies each output. The first that fails, or else the first, stays selected and gives `tally`. A
 * `hook` follows each chunk of the first. */
bool kv_trial_compare(kv_trial *trial, const kv_chunk_hook *hook, kv_tally *tally);

/* Judges the selected output: its values by their tally, or as a sample. The first gives whether
 * they pass. */
bool kv_trial_judge_values(kv_trial *trial, kv_tally *tally);
bool kv_trial_judge_sample(kv_trial *trial, kv_battery *battery, bool next_seed);
