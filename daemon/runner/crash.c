#include "daemon/runner/crash.h"

#include "daemon/runner/channel.h"
#include "daemon/runner/regions.h"

#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

enum { MAX_FRAMES = 12, HANDLER_FRAMES = 2 };

static bool was_write(const ucontext_t *context) {
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_ERR] & 2;
#elif defined(__aarch64__)
    /* Bit 6 of the syndrome, in one of the records that follow the registers. */
    const unsigned char *at = context->uc_mcontext.__reserved;
    for (const struct _aarch64_ctx *record; (record = (const void *)at)->size; at += record->size)
        if (record->magic == ESR_MAGIC)
            return ((const struct esr_context *)record)->esr & 64;
    return false;
#else
    (void)context;
    return false;
#endif
}

static void report_crash(int signal, siginfo_t *info, void *context) {
    kv_runner_reply reply = {.kind = KV_REPLY_CRASHED, .code = signal, .last_error = errno};
    reply.fault.cause = info->si_code;
    reply.fault.region = -1;
    if (signal == SIGSEGV && info->si_code > 0) {
        uintptr_t address = (uintptr_t)info->si_addr;
        int region = kv_regions_find_guard(address);
        reply.fault.region = region;
        reply.fault.was_late = region >= 0 && kv_regions_is_closed(region);
        reply.fault.was_write = was_write(context);
        reply.fault.offset =
            (int64_t)(address - (region < 0 ? 0 : (uintptr_t)kv_regions_base(region)));
    }
    kv_channel_send(&reply); /* first, as unwinding a smashed stack may crash again */

    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    backtrace_symbols_fd(frames + HANDLER_FRAMES, count - HANDLER_FRAMES, STDERR_FILENO);
    raise(signal);
}

void kv_crash_report_enable(void) {
    /* A plan may crash a kernel dozens of times, and each core would hold its tensors. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    void *frame;
    backtrace(&frame, 1); /* its first use loads a library, which a handler must not */

    static char stack[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = report_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
}
