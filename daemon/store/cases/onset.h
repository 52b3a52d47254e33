/* When a host's failures began, and on which build. */
#pragma once

#include "daemon/store/cases/observations.h"

typedef struct {
    kv_observation first_bad;
    kv_observation last_good; /* if there is one */
    bool own_fault;           /* other hosts have passed on that build, or since */
} kv_onset;

/* Of the failures that lead up to this one. Unless the fault is the host's own, the other hosts'
 * results narrow it down, as a case may land on another host each night. */
kv_onset kv_onset_of(kv_db *db, int64_t seq, const kv_observation *failure);

/* Whether another host's pass shows that the kernel was fixed between two jobs of one host, the
 * first of which failed. It doesn't if that failure was the host's own. */
bool kv_was_fixed_between(kv_db *db, int64_t seq, const kv_observation *failure,
                          const kv_observation *pass, const kv_observation *next);
