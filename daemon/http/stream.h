/* A reply of any length, made in pieces as the client takes them. */
#pragma once

#include <stdio.h>

typedef enum { KV_STREAM_MORE, KV_STREAM_END, KV_STREAM_FAILED } kv_stream_step;
typedef struct kv_stream kv_stream;
struct kv_stream {
    /* On a reader thread: writes the next piece. A failure cuts the connection. */
    kv_stream_step (*next)(kv_stream *self, FILE *piece);

    /* On the loop thread, however the reply ends. */
    void (*close)(kv_stream *self);
};
