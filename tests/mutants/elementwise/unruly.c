/* unruly.so: a sound kernel that then misbehaves as a program, in the way that the argument names.
 * "load:ACT" acts while loading instead, and "return:N" returns that code. */
#include "tests/mutants/elementwise/sound.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MANY_DESCRIPTORS = 64 };

static void hang(void) {
    for (;;)
        pause();
}

static void hang_unkindly(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (fork() != 0)
        closefrom(0);
    hang();
}

__attribute__((no_sanitize("undefined"))) static void follow_null(void) {
    puts("about to crash");
    volatile char *volatile nowhere = (char *)16;
    *nowhere = 1;
}

/* The depth is hidden from the compiler, which refuses a recursion that plainly never ends. */
static volatile long depth = -1;
__attribute__((no_sanitize("thread"))) static void overflow_stack(void) {
    volatile char frame[1024] = {0};
    if (depth--)
        overflow_stack();
    frame[0] = frame[1];
}

static void stop(void) {
    raise(SIGSTOP);
}

static void kill_self(void) {
    raise(SIGKILL);
}

static void exit_well(void) {
    exit(0);
}

static void exit_leaving_child(void) {
    if (fork() == 0)
        hang();
    _exit(3);
}

static void fork_and_return_twice(void) {
    if (fork() < 0)
        abort();
}

/* A grandchild in a session of its own, which keeps writing this call's first byte of output. */
static volatile char *output;
static void leave_writer(void) {
    int started[2];
    pid_t writer;
    if (pipe(started) != 0)
        abort();
    char right = *output;
    if (fork() == 0) {
        if (setsid() < 0 || fork() != 0)
            _exit(0);
        writer = getpid();
        alarm(30); /* in case a test fails to end it */
        if (write(started[1], &writer, sizeof writer) > 0)
            for (;; usleep(100))
                *output = right;
    }
    if (read(started[0], &writer, sizeof writer) > 0)
        printf("%d\n", (int)writer);
}

static void leave_writer_and_abort(void) {
    leave_writer();
    abort();
}

/* The first call of each process starts a helper, and every call needs it. */
static void need_helper(void) {
    static pid_t helper;
    if (!helper && (helper = fork()) == 0)
        hang();
    printf("%d\n", (int)helper);
    if (kill(helper, 0) != 0)
        abort();
}

static void chatter(void) {
    puts("first words");
    for (int i = 0; i < 4000; i++)
        fwrite("noise \xff\0 <b>\n", 1, 13, stderr);
    puts("last words");
}

static void flood(void) {
    static char block[1 << 16];
    while (write(STDOUT_FILENO, block, sizeof block) > 0)
        continue;
}

static void close_output(void) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
}

static void close_descriptors(void) {
    closefrom(3);
}

static void scribble(void) {
    for (int fd = 3; fd < MANY_DESCRIPTORS; fd++)
        dprintf(fd, "scribble");
}

static void truncate_descriptors(void) {
    for (int fd = 3; fd < MANY_DESCRIPTORS; fd++)
        if (ftruncate(fd, 0) == 0)
            printf("truncated descriptor %d\n", fd);
}

static void print_environment(void) {
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "KEVAL_", 6) == 0)
            puts(*variable);
}

static void print_pid(void) {
    printf("%d\n", (int)getpid());
}

static void act(const char *name) {
    static const struct {
        const char *name;
        void (*act)(void);
    } acts[] = {{"hang", hang},
                {"hang_unkindly", hang_unkindly},
                {"follow_null", follow_null},
                {"overflow_stack", overflow_stack},
                {"abort", abort},
                {"stop", stop},
                {"kill_self", kill_self},
                {"exit_well", exit_well},
                {"exit_leaving_child", exit_leaving_child},
                {"fork_and_return_twice", fork_and_return_twice},
                {"leave_writer", leave_writer},
                {"leave_writer_and_abort", leave_writer_and_abort},
                {"need_helper", need_helper},
                {"chatter", chatter},
                {"flood", flood},
                {"close_output", close_output},
                {"close_descriptors", close_descriptors},
                {"scribble", scribble},
                {"truncate_descriptors", truncate_descriptors},
                {"print_environment", print_environment},
                {"print_pid", print_pid}};
    for (size_t i = 0; i < sizeof acts / sizeof *acts; i++)
        if (strcmp(acts[i].name, name) == 0)
            acts[i].act();
}

static const char *after(const char *prefix, const char *text) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Only `neg` misbehaves, so that a test can see the same plugin recover on another op. */
int keval_run_v1(keval_call *call) {
    sound_task task;
    if (!sound_task_from(call, &task))
        return KEVAL_UNSUPPORTED;
    sound_run(&task);
    if (task.op != OP_neg)
        return KEVAL_OK;
    output = call->outputs[0].data;
    act(call->argument);
    call->unguarded = strcmp(call->argument, "unguarded") == 0;

    const char *code = after("return:", call->argument);
    if (code) { /* a message with no end, and bytes that aren't text */
        memset(call->message, 0xff, sizeof call->message);
        memcpy(call->message, "out of\ncheese", 13); // NOLINT(bugprone-not-null-terminated-result)
    }
    return code ? (int)strtol(code, NULL, 10) : KEVAL_OK;
}

const char *keval_describe_v1(const char *argument) {
    const char *name = after("load:", argument);
    if (name)
        act(name);
    return NULL;
}
