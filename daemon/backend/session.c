#include "daemon/backend/outcome.h"
#include "daemon/backend/registry.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

struct kv_session {
    kv_backend *backend;
    kv_executor *executor;
    kv_bank *bank;
    bool plugin_called; /* until then the session leaves the plugin and its runner alone */
    bool bank_exposed;  /* a call was cut short, so a process that it started may still write */
    bool has_waited;    /* for work left running, in vain */
};

static void replace_exposed_buffers(kv_session *session) {
    if (session->bank_exposed)
        kv_bank_empty(session->bank);
    session->bank_exposed = false;
}

kv_session *kv_session_open(kv_backend *backend, kv_executor *executor) {
    kv_session *session = kv_allocate(1, sizeof *session);
    session->backend = backend;
    session->executor = executor;
    return session;
}

void kv_session_close(kv_session *session, kv_result *result) {
    const kv_backend *backend = session->backend;
    if (result && backend->isa)
        snprintf(result->isa, sizeof result->isa, "%s", backend->isa->name);
    if (session->plugin_called)
        kv_plugin_end_job(backend->plugin, result);
    replace_exposed_buffers(session);
    if (session->bank)
        kv_bank_give_back(backend->pool, session->bank);
    free(session);
}

bool kv_session_reserve(kv_session *session, const uint64_t *bytes, int count, kv_region *regions,
                        kv_error *error) {
    const kv_backend *backend = session->backend;
    replace_exposed_buffers(session);
    if (!session->bank)
        session->bank = kv_bank_take(backend->pool, backend->plugin, bytes, count);
    if (!kv_bank_fit(backend->pool, session->bank, bytes, count, error))
        return false;
    for (int i = 0; i < count; i++)
        regions[i] = (kv_region){session->bank->buffers[i].base, session->bank->used[i]};
    return true;
}

/* The limit applies to the parts' own time, so that waiting behind other jobs fails nobody. */
typedef struct {
    const kv_builtin_isa *isa;
    const keval_call *call;
    double limit_ns;
    _Atomic uint64_t spent_ns;
    _Atomic int code;
} builtin_work;

static void run_builtin_part(void *context, int64_t part) {
    builtin_work *work = context;
    if (work->code != KEVAL_OK || (double)work->spent_ns > work->limit_ns)
        return;
    uint64_t start = kv_monotonic_ns();
    int code = work->isa->run_part(work->call, part);
    work->spent_ns += kv_monotonic_ns() - start;
    if (code != KEVAL_OK)
        work->code = code;
}

static void call_builtin(const kv_builtin_isa *isa, const keval_call *call, double timeout_s,
                         kv_executor *executor, kv_call_outcome *outcome) {
    int64_t parts = isa->count_parts(call);
    builtin_work work = {isa, call, timeout_s * 1e9, 0, parts ? KEVAL_OK : KEVAL_UNSUPPORTED};
    if (parts == 1)
        run_builtin_part(&work, 0);
    if (parts > 1 && !executor->run(executor, parts, run_builtin_part, &work))
        kv_outcome_cancelled(outcome);
    else if ((double)work.spent_ns > work.limit_ns)
        kv_outcome_timed_out(outcome, timeout_s);
    else
        kv_outcome_returned(outcome, work.code, "");
    outcome->kernel_ns = work.spent_ns;
}

void kv_session_call(kv_session *session, const keval_call *call, int revision, double timeout_s,
                     kv_call_outcome *outcome) {
    const kv_backend *backend = session->backend;
    kv_executor *executor = session->executor;
    *outcome = (kv_call_outcome){0};
    if (executor->is_cancelled(executor)) {
        kv_outcome_cancelled(outcome);
    } else if (backend->isa) {
        call_builtin(backend->isa, call, timeout_s, executor, outcome);
    } else if (backend->plugin) {
        if (!session->plugin_called)
            kv_plugin_begin_job(backend->plugin);
        session->plugin_called = true;
        kv_plugin_call(backend->plugin, session->bank, call, revision, timeout_s, executor,
                       outcome);
        session->bank_exposed |=
            outcome->status != KV_CALL_OK && outcome->status != KV_CALL_UNSUPPORTED;
    } else {
        kv_outcome_say(outcome, KV_CALL_UNAVAILABLE, "an external kernel can't be called");
    }
}

bool kv_session_left_work(kv_session *session, kv_call_outcome *outcome) {
    static const double patience_s = 0.25;
    *outcome = (kv_call_outcome){0};
    if (!session->plugin_called)
        return false;
    kv_plugin *plugin = session->backend->plugin;
    bool waits = !session->has_waited && kv_plugin_has_threads(plugin);
    kv_plugin_listen(plugin, session->bank, waits ? patience_s : 0, session->executor, outcome);
    session->has_waited |= waits && outcome->status != KV_CALL_LEFT_WORK;
    return outcome->status == KV_CALL_LEFT_WORK;
}

void kv_session_distrust(kv_session *session) {
    if (session->plugin_called)
        kv_plugin_stop_runner(session->backend->plugin);
}
