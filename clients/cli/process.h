/* How keval ends, and the children that must end with it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Nothing judged is trouble, never a pass. */
typedef enum { KV_EXIT_PASS, KV_EXIT_FAIL, KV_EXIT_TROUBLE } kv_exit;

/* A kernel's failure outweighs trouble, as it does in a run's verdict. */
kv_exit kv_exit_worse(kv_exit a, kv_exit b);

/* Turns SIGINT, SIGTERM and SIGHUP into a request to stop, which every wait honours, and
 * SIGPIPE into an error that kv_finish deals with. */
void kv_catch_signals(void);
bool kv_stop_requested(void);
void kv_stop_if_requested(void);

/* Cleanups run last first, when keval ends in any way but SIGKILL. */
typedef void kv_cleanup(void *context);
void kv_cleanup_add(kv_cleanup *cleanup, void *context);
void kv_cleanup_remove(const void *context);

_Noreturn void kv_finish(kv_exit status);
_Noreturn void kv_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes kv_die name that entry of a suite; none if it is negative. */
void kv_blame_entry(long index);

void kv_sleep(double seconds);

/* Starts a program in its own process group, with no input and no token. The kernel kills it when
 * keval dies. If it can't be started, it says why on `errors` and exits with 127. */
pid_t kv_child_start(char *const arguments[], int output, int errors);

/* Waits until the child ends, its time runs out, or keval is asked to stop. */
void kv_child_await(pid_t child, double seconds);

/* Waits for the child to end, then kills what is left of its group and gives the wait status.
 * False if it had to be killed: its time ran out, or keval was asked to stop. */
bool kv_child_finish(pid_t child, double seconds, int *status);
