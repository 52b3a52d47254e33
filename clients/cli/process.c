#include "clients/cli/process.h"

#include "clients/cli/terminal.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CLEANUPS = 8, CANNOT_RUN = 127 };

static struct {
    kv_cleanup *run;
    void *context;
} cleanups[MAX_CLEANUPS];
static int cleanup_count;
static volatile sig_atomic_t caught_signal;
static bool finishing;
static long blamed_entry = -1;
static int output_error; /* why stdout first failed */

kv_exit kv_exit_worse(kv_exit a, kv_exit b) {
    if (a == KV_EXIT_FAIL || b == KV_EXIT_FAIL)
        return KV_EXIT_FAIL;
    return a == KV_EXIT_PASS ? b : a;
}

static void note_signal(int number) {
    caught_signal = number;
}

/* A stream remembers that a write failed, but not why. */
static ssize_t write_output(void *unused, const char *bytes, size_t size) {
    (void)unused;
    size_t written = 0;
    while (written < size && !output_error) {
        ssize_t count = write(STDOUT_FILENO, bytes + written, size - written);
        if (count < 0)
            output_error = errno;
        else
            written += (size_t)count;
    }
    return (ssize_t)written;
}

static void catch_output_errors(void) {
    signal(SIGPIPE, SIG_IGN);
    stdout = kv_required(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_output}));
    setvbuf(stdout, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, 0);
}

void kv_catch_signals(void) {
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof stopping / sizeof *stopping; i++) {
        struct sigaction inherited, action = {.sa_handler = note_signal};
        sigaction(stopping[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(stopping[i], &action, NULL);
    }
    catch_output_errors();
    signal(SIGCHLD, SIG_DFL);
}

bool kv_stop_requested(void) {
    return caught_signal && !finishing;
}

void kv_stop_if_requested(void) {
    if (kv_stop_requested())
        kv_finish(KV_EXIT_TROUBLE);
}

void kv_cleanup_add(kv_cleanup *cleanup, void *context) {
    if (cleanup_count == MAX_CLEANUPS)
        abort();
    cleanups[cleanup_count].run = cleanup;
    cleanups[cleanup_count++].context = context;
}

void kv_cleanup_remove(const void *context) {
    int kept = 0;
    for (int i = 0; i < cleanup_count; i++)
        if (cleanups[i].context != context)
            cleanups[kept++] = cleanups[i];
    cleanup_count = kept;
}

void kv_finish(kv_exit status) {
    finishing = true;
    kv_progress_clear();
    fflush(stdout);
    if (output_error) {
        if (output_error != EPIPE)
            kv_note("cannot write the output: %s", strerror(output_error));
        status = kv_exit_worse(status, KV_EXIT_TROUBLE);
    }
    while (cleanup_count > 0) {
        cleanup_count--;
        cleanups[cleanup_count].run(cleanups[cleanup_count].context);
    }
    if (caught_signal) { /* so that a calling shell stops its loop too */
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
    exit(status);
}

void kv_blame_entry(long index) {
    blamed_entry = index;
}

void kv_die(const char *format, ...) {
    char message[4096] = "";
    if (blamed_entry >= 0)
        kv_text_append(message, sizeof message, "jobs[%ld]: ", blamed_entry);
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!kv_stop_requested())
        kv_note("%s", message);
    kv_finish(KV_EXIT_TROUBLE);
}

void kv_sleep(double seconds) {
    poll(NULL, 0, (int)(seconds * 1000));
    kv_stop_if_requested();
}

static _Noreturn void become(char *const arguments[], int output, int errors, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(CANNOT_RUN);
    setsid();
    signal(SIGPIPE, SIG_DFL);
    unsetenv("KEVAL_TOKEN");
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    execvp(arguments[0], arguments);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", arguments[0], strerror(errno));
    _exit(CANNOT_RUN);
}

pid_t kv_child_start(char *const arguments[], int output, int errors) {
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        kv_die("cannot start %s: %s", arguments[0], strerror(errno));
    if (child == 0)
        become(arguments, output, errors, parent);
    return child;
}

/* Leaves the child unreaped, so that its id still names its group. */
static bool has_ended(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void kv_child_await(pid_t child, double seconds) {
    sigset_t wake, before;
    sigemptyset(&wake);
    sigaddset(&wake, SIGCHLD);
    sigprocmask(SIG_BLOCK, &wake, &before);
    uint64_t start = kv_monotonic_ns();
    while (!has_ended(child) && !kv_stop_requested() &&
           (kv_monotonic_ns() - start) * 1e-9 < seconds)
        sigtimedwait(&wake, NULL, &(struct timespec){.tv_nsec = 50000000});
    sigprocmask(SIG_SETMASK, &before, NULL);
}

bool kv_child_finish(pid_t child, double seconds, int *status) {
    kv_child_await(child, seconds);
    bool ended = has_ended(child);
    kill(-child, SIGKILL);
    kill(child, SIGKILL); /* it may not have made its group yet */
    while (waitpid(child, status, 0) < 0 && errno == EINTR)
        continue;
    return ended;
}
