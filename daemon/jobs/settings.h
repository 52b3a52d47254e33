/* What jobs and runs are given at start, and their fixed limits. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/store/store.h"
#include "daemon/wire/document.h"

enum {
    KV_MAX_QUEUED = 100000,
    KV_MAX_AWAITING = 100000,
    KV_MAX_LIVE_RUNS = 10000,
    KV_MAX_QUEUED_BYTES = 128 << 20, /* of the requests behind unfinished jobs and runs */
    KV_MAX_KEY_LENGTH = 255
};

typedef struct {
    kv_store *store;
    kv_registry *registry;
    kv_environment environment;
    const char *folder; /* for the spool and the crash notes */
    int threads;
    int max_long_polls;
    uint64_t memory_limit, upload_quota;
    int64_t upload_expiry_ms;
    int64_t retain_ms; /* 0 keeps everything */
} kv_jobs_settings;

typedef struct kv_jobs kv_jobs;
