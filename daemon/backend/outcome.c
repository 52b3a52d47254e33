#include "daemon/backend/outcome.h"

#include "daemon/base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

void kv_outcome_say(kv_call_outcome *outcome, kv_call_status status, const char *format, ...) {
    outcome->status = status;
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(outcome->message, sizeof outcome->message, format, arguments);
    va_end(arguments);
}

void kv_outcome_returned(kv_call_outcome *outcome, int code, const char *message) {
    if (code == KEVAL_OK)
        outcome->status = KV_CALL_OK;
    else if (code == KEVAL_UNSUPPORTED)
        kv_outcome_say(outcome, KV_CALL_UNSUPPORTED, "it doesn't offer this case");
    else if (code == KEVAL_FAILED)
        kv_outcome_say(outcome, KV_CALL_FAILED, "it reported a failure");
    else if (code == KEVAL_UNAVAILABLE)
        kv_outcome_say(outcome, KV_CALL_UNAVAILABLE, "it can't run here");
    else
        kv_outcome_say(outcome, KV_CALL_FAILED, "it returned the unknown code %d", code);
    if (code != KEVAL_OK && *message)
        kv_outcome_say(outcome, outcome->status, ": %s", message);
}

void kv_outcome_timed_out(kv_call_outcome *outcome, double timeout_s) {
    kv_outcome_say(outcome, KV_CALL_TIMED_OUT, "it timed out after %g s", timeout_s);
}

void kv_outcome_cancelled(kv_call_outcome *outcome) {
    kv_outcome_say(outcome, KV_CALL_CANCELLED, "it was cancelled");
}

static void say_crashed(kv_call_outcome *outcome, int signal, const char *cause) {
    const char *name = sigabbrev_np(signal);
    if (name)
        kv_outcome_say(outcome, KV_CALL_CRASHED, "it crashed with SIG%s (%s)", name,
                       cause ? cause : sigdescr_np(signal));
    else
        kv_outcome_say(outcome, KV_CALL_CRASHED, "it crashed with signal %d", signal);
}

void kv_outcome_ended(kv_call_outcome *outcome, int wait_status) {
    if (WIFSIGNALED(wait_status))
        say_crashed(outcome, WTERMSIG(wait_status),
                    WTERMSIG(wait_status) == SIGKILL ? "killed, perhaps for want of memory" : NULL);
    else if (WEXITSTATUS(wait_status) == KV_RUNNER_EXIT_CUT_OFF)
        kv_outcome_say(outcome, KV_CALL_FAILED,
                       "it closed or replaced descriptor %d, which it didn't open",
                       KV_RUNNER_SOCKET_FD);
    else
        kv_outcome_say(outcome, KV_CALL_EXITED, "it exited with status %d instead of returning",
                       WEXITSTATUS(wait_status));
}

static void describe_crash(kv_call_outcome *outcome, const kv_runner_reply *reply) {
    int signal = reply->code, cause = reply->fault.cause;
    bool bad_address = signal == SIGSEGV && (cause == SEGV_MAPERR || cause == SEGV_ACCERR);
    const char *access = reply->fault.was_write ? "write to" : "read of";
    char text[96] = "";
    outcome->protection_fault =
        (signal == SIGSEGV && cause == SI_KERNEL) || (signal == SIGBUS && cause == BUS_ADRALN);
    if (outcome->protection_fault) {
        kv_text_append(text, sizeof text, "a misaligned access, or an address that can't exist");
    } else if (bad_address && reply->fault.region >= 0) {
        outcome->hit_guard = true;
        outcome->fault_was_write = reply->fault.was_write != 0;
        outcome->fault_region = reply->fault.region;
        outcome->fault_offset = reply->fault.offset;
        kv_text_append(text, sizeof text, "a %s the guard page %s a tensor", access,
                       reply->fault.offset < 0 ? "before" : "after");
    } else if (bad_address) {
        kv_text_append(text, sizeof text, "a %s address 0x%" PRIx64, access,
                       (uint64_t)reply->fault.offset);
    } else if (signal == SIGFPE && cause == FPE_INTDIV) {
        kv_text_append(text, sizeof text, "an integer division by zero, or one that overflows");
    } else if (signal == SIGILL) {
        kv_text_append(text, sizeof text, "a trap, or an instruction that this processor lacks");
    }
    say_crashed(outcome, signal, *text ? text : NULL);
}

/* Control characters would let a plugin forge lines, or drive the terminal that shows them. */
static void make_one_line(char *text, size_t size) {
    size_t length = strnlen(text, size - 1);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            text[i] = ' ';
    while (length && text[length - 1] == ' ')
        length--;
    text[length] = '\0';
}

bool kv_reply_parse(const void *bytes, size_t size, uint64_t sequence, int region_count,
                    kv_runner_reply *reply) {
    if (size != sizeof *reply)
        return false;
    memcpy(reply, bytes, sizeof *reply);
    make_one_line(reply->text, sizeof reply->text);
    if (reply->magic != KV_RUNNER_MAGIC || reply->kind >= KV_REPLY_END)
        return false;
    if (reply->kind == KV_REPLY_CRASHED) { /* a plugin's thread may crash between calls */
        if (reply->fault.region >= region_count)
            reply->fault.region = -1;
        return reply->sequence <= sequence && reply->code > 0 && reply->code < NSIG;
    }
    return reply->sequence == sequence &&
           reply->kind != (sequence == 0 ? KV_REPLY_RETURNED : KV_REPLY_LOADED);
}

void kv_outcome_replied(kv_call_outcome *outcome, const kv_runner_reply *reply) {
    if (reply->kind == KV_REPLY_UNABLE) {
        kv_outcome_say(outcome, KV_CALL_UNAVAILABLE, "%s", reply->text);
    } else if (reply->kind == KV_REPLY_CRASHED && reply->fault.was_late) {
        kv_outcome_say(outcome, KV_CALL_LEFT_WORK,
                       "it left work running: a thread touched an output after the call returned");
    } else if (reply->kind == KV_REPLY_CRASHED) {
        describe_crash(outcome, reply);
    } else if (reply->kind == KV_REPLY_RETURNED) {
        kv_outcome_returned(outcome, reply->code, reply->text);
        outcome->kernel_ns = reply->kernel_ns;
        outcome->unguarded = reply->unguarded != 0;
        /* Far beyond any real call, and low enough that a plan's sum can't overflow. */
        outcome->device_ns = reply->device_ns < UINT64_C(1) << 50 ? reply->device_ns : 0;
    }
}
