/* A keval-runner child, from the daemon's side: starting, hearing from and ending it. */
#pragma once

#include "daemon/backend/capture.h"
#include "daemon/base/error.h"
#include "daemon/base/executor.h"
#include "daemon/runner/protocol.h"

#include <sys/types.h>

/* Start from all zeros. */
typedef struct {
    pid_t pid; /* also its process group; 0 when there is none */
    int socket, output;
    kv_capture log; /* outlives the process */
} kv_process;

bool kv_process_start(kv_process *process, char *const *arguments, int image_fd, kv_error *error);

/* False with errno set if the runner can't be told. */
bool kv_process_send(kv_process *process, const kv_runner_request *request,
                     const kv_runner_buffers *buffers);

typedef enum { KV_HEARD, KV_ENDED, KV_OVERDUE, KV_CANCELLED } kv_wait_result;

/* With room for a byte too many, so that a longer message can't pass for a reply. */
typedef struct {
    char bytes[sizeof(kv_runner_reply) + 1];
    size_t size;
} kv_packet;

/* Waits for a message, collecting what the process prints meanwhile. */
kv_wait_result kv_process_wait(kv_process *process, double timeout_s, kv_executor *executor,
                               kv_packet *packet);

/* Whether a message is waiting, or comes within the time. It stays unread. */
bool kv_process_speaks_within(const kv_process *process, double seconds);

bool kv_process_has_ended(const kv_process *process);

/* Kills the process, if any, and its children. Returns its status from waitpid. */
int kv_process_stop(kv_process *process);
