/* Putting the end of a call into words. Pure functions: a runner's bytes are never trusted. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/runner/protocol.h"

/* Adds to the outcome's message, and sets its status. */
void kv_outcome_say(kv_call_outcome *outcome, kv_call_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A kernel's KEVAL_ code, with its message or "". */
void kv_outcome_returned(kv_call_outcome *outcome, int code, const char *message);

void kv_outcome_timed_out(kv_call_outcome *outcome, double timeout_s);
void kv_outcome_cancelled(kv_call_outcome *outcome);

/* A runner that ended without a word, by its status from waitpid. */
void kv_outcome_ended(kv_call_outcome *outcome, int wait_status);

/* Whether the bytes are a well-formed answer to request `sequence`, made with `region_count`
 * regions. If so, `reply` has them, its text terminated and on one line. */
bool kv_reply_parse(const void *bytes, size_t size, uint64_t sequence, int region_count,
                    kv_runner_reply *reply);

/* What a parsed reply means, into a zeroed outcome. */
void kv_outcome_replied(kv_call_outcome *outcome, const kv_runner_reply *reply);
