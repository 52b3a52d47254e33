#include "daemon/runner/children.h"

#include "daemon/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t *spared;
static size_t spared_count;

void kv_children_adopt(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool has_child(idtype_t kind, pid_t pid) {
    siginfo_t info;
    return waitid(kind, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_spared(pid_t pid) {
    for (size_t i = 0; i < spared_count; i++)
        if (spared[i] == pid)
            return true;
    return false;
}

/* The next child in /proc that isn't spared, or 0. Not every kernel lists a task's children. */
static pid_t next_child(DIR *processes) {
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !is_spared(pid) && has_child(P_PID, pid))
            return pid;
    }
    return 0;
}

/* NULL where there is no child, which spares most calls the search. */
static DIR *open_processes(void) {
    return has_child(P_ALL, 0) ? opendir("/proc") : NULL;
}

void kv_children_spare(void) {
    DIR *processes = open_processes();
    if (!processes)
        return;
    for (pid_t pid; (pid = next_child(processes));) {
        spared = kv_reallocate(spared, spared_count + 1, sizeof *spared);
        spared[spared_count++] = pid;
    }
    closedir(processes);
}

/* True if it was still running. */
static bool end_child(pid_t pid) {
    if (waitpid(pid, NULL, WNOHANG | __WALL) != 0)
        return false;
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL));
    return true;
}

bool kv_children_end(void) {
    DIR *processes = open_processes();
    if (!processes)
        return false;
    bool any_ran = false;
    /* Each death may hand us more children, so the search starts again. */
    for (pid_t pid; (pid = next_child(processes)); rewinddir(processes))
        any_ran |= end_child(pid);
    closedir(processes);
    return any_ran;
}
