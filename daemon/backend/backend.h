/* Calling a kernel, in process or in a runner. Backends only compute: the judge alone decides. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/base/executor.h"
#include "daemon/model/result.h"

typedef enum { KV_BACKEND_BUILTIN, KV_BACKEND_PLUGIN, KV_BACKEND_EXTERNAL } kv_backend_kind;

typedef struct kv_registry kv_registry;
typedef struct kv_backend kv_backend;
typedef struct kv_session kv_session;

/* Starts with "builtin", one "builtin:ISA" for each that runs here, and "external".
 * `runner_path` is the keval-runner program, or NULL to look beside this one. */
kv_registry *kv_registry_new(const char *runner_path);

/* Ends the runners. No session may be open. */
void kv_registry_free(kv_registry *registry);

/* Registers "[NAME=]PATH[,ARGUMENT]", or each NAME.so in a folder, before any job runs. A plugin
 * isn't loaded until a job needs it. */
bool kv_registry_add_plugin(kv_registry *registry, const char *definition, kv_error *error);
bool kv_registry_add_folder(kv_registry *registry, const char *folder, kv_error *error);

/* What plugins may do; see docs/reference/confinement.md. */
typedef struct {
    const char *db, *files, *tokens, *key; /* to hide; the last two may be NULL */
    char *const *writable;
    size_t writable_count;
    bool network;
    int64_t memory;
} kv_confinement;

/* Confines the plugins that are registered. The settings must outlive the registry. */
bool kv_registry_confine(kv_registry *registry, const kv_confinement *confinement, kv_error *error);

/* NULL past the last. */
kv_backend *kv_registry_at(const kv_registry *registry, size_t index);

/* "external:NAME" gives the external backend. The error points at /backend, with a suggestion. */
kv_backend *kv_registry_find(const kv_registry *registry, const char *name, kv_error *error);

const char *kv_backend_name(const kv_backend *backend);
kv_backend_kind kv_backend_kind_of(const kv_backend *backend);

/* One job's use of a backend, from one thread at a time. A plugin has one runner, so its sessions
 * come one after another: the scheduler starts no second job on it. The external backend's session
 * gives memory only. */
kv_session *kv_session_open(kv_backend *backend, kv_executor *executor);

/* Moves what the backend says of itself into the result: isa, backend_hash, device and log. */
void kv_session_close(kv_session *session, kv_result *result);

/* Whole pages that the kernel can reach. In a runner, a guard page lies on each side. */
typedef struct {
    char *base;
    uint64_t bytes;
} kv_region;

/* Gives `count` regions (at most KV_MAX_TENSORS) of bytes[i] rounded up to a page, with any
 * contents. They replace the session's earlier ones. */
bool kv_session_reserve(kv_session *session, const uint64_t *bytes, int count, kv_region *regions,
                        kv_error *error);

typedef enum {
    KV_CALL_OK,
    KV_CALL_UNSUPPORTED,
    KV_CALL_FAILED,  /* the plugin said so, or returned an unknown code */
    KV_CALL_CRASHED, /* by a signal */
    KV_CALL_EXITED,
    KV_CALL_TIMED_OUT,
    KV_CALL_LEFT_WORK,   /* it touched an output after it had returned */
    KV_CALL_MISTIMED,    /* the runner's clock disagrees with the daemon's */
    KV_CALL_UNAVAILABLE, /* not the kernel's fault: no device, or the plugin won't load */
    KV_CALL_CANCELLED
} kv_call_status;

typedef struct {
    kv_call_status status;
    char message[320];  /* a clause for the summary, such as "it crashed with SIGFPE (...)" */
    uint64_t kernel_ns; /* the call alone; for a built-in kernel, the sum over its parts */
    uint64_t device_ns;
    bool unguarded;

    /* After a crash on a guard page: which, and how far from its region's base. */
    bool hit_guard, fault_was_write;
    int fault_region;
    int64_t fault_offset;

    /* After a crash that the processor blames on alignment, or on an address that can't exist. */
    bool protection_fault;
} kv_call_outcome;

/* One kernel call. Each tensor's span is one of the regions. `argument` is ignored. A plugin
 * built against a header older than `revision` would misread the call, so it is spared it. */
void kv_session_call(kv_session *session, const keval_call *call, int revision, double timeout_s,
                     kv_call_outcome *outcome);

/* Whether a thread of the last call goes on to touch its output, which is then the outcome. Only a
 * runner with threads of the plugin's is waited for, and not for long in a session. */
bool kv_session_left_work(kv_session *session, kv_call_outcome *outcome);

/* After a bounds failure the plugin's memory can't be trusted: its next call gets a new runner. */
void kv_session_distrust(kv_session *session);
