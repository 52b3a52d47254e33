/* A kernel and its baseline, called in turns until their times are known. */
#pragma once

#include "daemon/judge/run/trial.h"

/* One of the two. A caller zeroes it, and sets the first three. */
typedef struct {
    kv_judge_context context;
    kv_session *session;
    kv_right_outputs *earlier;

    kv_spec spec; /* of the last call. It borrows the job's tensors. */
    kv_trial trial;
    kv_result result; /* has a verdict only if something went wrong */
    int judged;
    kv_times times;
} kv_contender;

/* The job with the inputs of that call. It borrows all from `job`. */
kv_spec kv_timed_case(const kv_spec *job, int call);

/* `baseline` may be NULL, and may share the kernel's session. Stops at the first trouble, and
 * returns the one that had it, or NULL. */
kv_contender *kv_rounds_run(const kv_spec *job, kv_contender *kernel, kv_contender *baseline);
