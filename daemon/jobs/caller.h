/* How a request about a job or a run gets its answer. */
#pragma once

#include "daemon/base/error.h"

typedef enum { KV_JOB, KV_RUN } kv_noun;

typedef struct {
    kv_noun noun;
    const char *id, *document;
    bool ended;
} kv_answer;

/* Someone who waits for a job or a run, and is answered exactly once, perhaps at once. */
typedef struct {
    void (*answer)(void *client, const kv_answer *answer, const kv_error *error); /* one is NULL */
    bool (*has_left)(void *client);
    void *client;
    double wait_s;
} kv_caller;
