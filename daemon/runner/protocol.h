/* What the daemon and keval-runner say to each other, over a SOCK_SEQPACKET socket.
 *
 * The runner starts as `keval-runner VERSION PATH ARGUMENT [TERM]...`, loads the plugin and answers
 * with sequence number 0. From then on each request gets one reply. */
#pragma once

#include <keval/plugin.h>

/* Changes with the structs, so that a daemon left running over an upgrade says so. */
#define KV_RUNNER_VERSION "4"

enum {
    KV_RUNNER_SOCKET_FD = 3,
    KV_RUNNER_IMAGE_FD = 4, /* the plugin's private copy */
    KV_RUNNER_MAGIC = 0x6b65766c,
    KV_RUNNER_EXIT_CUT_OFF = 113, /* the plugin closed or replaced the socket */
    KV_RUNNER_REGIONS = 48,
    KV_RUNNER_PARAMS = 16,
    KV_RUNNER_RANK = 8
};

/* A term of the confinement is one of these letters, and then its value. With none, the plugin is
 * unconfined. */
enum {
    KV_SCRATCH_WORD = 's',
    KV_CACHE_WORD = 'c',
    KV_WRITE_WORD = 'w',  /* repeats */
    KV_HIDE_WORD = 'h',   /* repeats; an absolute path without links */
    KV_MEMORY_WORD = 'm', /* bytes */
    KV_NETWORK_WORD = 'n'
};

typedef struct {
    uint64_t bytes; /* what the plugin may touch, in whole pages */

    /* If not 0, a new buffer of this size lies behind the region. The descriptors of new buffers
     * come with the request, in order. */
    uint64_t new_buffer_bytes;
} kv_runner_region;

typedef struct {
    int32_t region, rank;
    DLDataType dtype;
    int64_t shape[KV_RUNNER_RANK], strides[KV_RUNNER_RANK];
    uint64_t data_offset, span_offset, span_bytes; /* from the region's base */
} kv_runner_tensor;

typedef struct {
    uint64_t sequence, seed;
    int32_t input_count, output_count, param_count;
    char op[96];
    kv_runner_region regions[KV_RUNNER_REGIONS];
    kv_runner_tensor tensors[KV_RUNNER_REGIONS]; /* the inputs, then the outputs */
    struct {
        char name[32];
        double value;
        int64_t integer;
    } params[KV_RUNNER_PARAMS];
} kv_runner_request;

/* Room for a request's descriptors. */
typedef struct {
    int fds[KV_RUNNER_REGIONS];
    int count;
} kv_runner_buffers;

typedef enum {
    KV_REPLY_LOADED,   /* code: keval_revision_v1; text: what keval_describe_v1 said */
    KV_REPLY_UNABLE,   /* text: why the runner can't load the plugin, or map a region */
    KV_REPLY_RETURNED, /* code: what keval_run_v1 returned; text: its message */
    KV_REPLY_CRASHED,  /* code: the signal, which then ends the runner */
    KV_REPLY_END
} kv_reply_kind;

typedef struct {
    uint32_t magic, kind;
    uint64_t sequence;
    int32_t code;
    int32_t last_error; /* errno, as the plugin left it */
    uint16_t unguarded;
    uint16_t lost_children; /* the call left processes running, which the runner killed */
    uint64_t start_ns, kernel_ns, device_ns; /* the first on the monotonic clock */
    struct {
        int32_t cause;  /* si_code */
        int32_t region; /* whose guard was hit, or -1 */
        int32_t was_write;
        int32_t was_late; /* it touched an output after its call had returned */
        int64_t offset;   /* from that region's base; else the address */
    } fault;
    char text[256];
} kv_runner_reply;
