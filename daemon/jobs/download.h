/* A tensor, or a bundle of inputs, for a client: read from a file, or generated again. It is a task
 * like any other, so it waits for its memory, which it keeps until it is freed. */
#pragma once

#include "daemon/jobs/scheduler.h"
#include "daemon/jobs/stored.h"

typedef struct kv_download kv_download;
struct kv_download {
    kv_task task;
    kv_stored_job job; /* with its case chosen */
    int tensor;
    bool as_npy;
    int first, count; /* a bundle's cases, in place of those */
    double memory;    /* these two once it is prepared */
    kv_task_size size;

    /* On the loop, with the bytes made or `error` set. */
    void (*ready)(kv_download *self, const kv_error *error);
    void *client;
    kv_mapping bytes;

    bool made;
    kv_error error;
};

/* Blocks. Tells whether the tensor can be had. If it can be sent as it is stored, `stored` has a
 * descriptor for it; else that is -1, and the download is to be started. */
bool kv_download_prepare(kv_download *self, int probe, kv_file_range *stored, kv_error *error);

/* The same for the inputs of `count` probes, or of the job with KV_NO_PROBE. */
bool kv_download_prepare_bundle(kv_download *self, int first, int count, kv_error *error);

/* These two on the loop. */
void kv_download_start(kv_download *self);
void kv_download_close(kv_download *self);
