#include "daemon/backend/process.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_UNUSED_FD = KV_RUNNER_IMAGE_FD + 1, PIPE_BYTES = 1 << 16 };

static char **environment_without_token(void) {
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **variables = kv_allocate(count + 1, sizeof *variables);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "KEVAL_TOKEN", strlen("KEVAL_TOKEN")) != 0)
            variables[kept++] = environ[i];
    return variables;
}

/* `fds` become descriptors 1 to 4. They go by way of higher numbers, so that none is overwritten
 * before it is copied. */
static void arrange_descriptors(posix_spawn_file_actions_t *actions, const int *fds) {
    int spare = FIRST_UNUSED_FD;
    for (int i = 0; i < KV_RUNNER_IMAGE_FD; i++)
        spare = fds[i] >= spare ? fds[i] + 1 : spare;
    for (int i = 0; i < KV_RUNNER_IMAGE_FD; i++)
        posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
    for (int i = 0; i < KV_RUNNER_IMAGE_FD; i++)
        posix_spawn_file_actions_adddup2(actions, spare + i, 1 + i);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(actions, FIRST_UNUSED_FD);
}

/* Not uv_spawn, which needs the loop thread and copies the page tables. Returns an errno. */
static int spawn(pid_t *pid, char *const *arguments, const int *fds) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    arrange_descriptors(&actions, fds);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    char **variables = environment_without_token();
    int failure = posix_spawn(pid, arguments[0], &actions, &attributes, arguments, variables);
    free(variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void close_once(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

bool kv_process_start(kv_process *process, char *const *arguments, int image_fd, kv_error *error) {
    int sockets[2] = {-1, -1}, output[2] = {-1, -1}, failure;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(output, O_CLOEXEC) != 0 || fcntl(output[0], F_SETFL, O_NONBLOCK) != 0)
        failure = errno;
    else
        failure =
            spawn(&process->pid, arguments, (int[]){output[1], output[1], sockets[1], image_fd});
    close_once(&sockets[1]);
    close_once(&output[1]);
    process->socket = sockets[0];
    process->output = output[0];
    if (!failure)
        return true;
    process->pid = 0;
    close_once(&process->socket);
    close_once(&process->output);
    return kv_fail(error, KV_UNAVAILABLE, "can't start %s: %s", arguments[0], strerror(failure));
}

bool kv_process_send(kv_process *process, const kv_runner_request *request,
                     const kv_runner_buffers *buffers) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof buffers->fds)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)request, sizeof *request},
                             .msg_iovlen = 1};
    if (buffers->count) {
        size_t bytes = buffers->count * sizeof(int);
        message.msg_control = control;
        message.msg_controllen = CMSG_SPACE(bytes);
        struct cmsghdr *rights = (struct cmsghdr *)control;
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), buffers->fds, bytes);
    }
    return sendmsg(process->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/* One pipeful at most, so that a flood can't hold up the deadline. */
static void collect_output(kv_process *process) {
    char bytes[PIPE_BYTES];
    ssize_t size = read(process->output, bytes, sizeof bytes);
    if (size > 0)
        kv_capture_add(&process->log, bytes, (size_t)size);
    else if (size == 0)
        close_once(&process->output);
}

/* Whether a message came within the time. */
static bool listen_for(kv_process *process, int milliseconds, kv_packet *packet) {
    struct pollfd watched[] = {{process->socket, POLLIN | POLLRDHUP, 0},
                               {process->output, POLLIN, 0}};
    poll(watched, 2, milliseconds);
    if (watched[1].revents)
        collect_output(process);
    if (!watched[0].revents)
        return false;
    ssize_t size = recv(process->socket, packet->bytes, sizeof packet->bytes, MSG_DONTWAIT);
    bool hung_up = size == 0 && (watched[0].revents & (POLLHUP | POLLRDHUP));
    if (hung_up)
        close_once(&process->socket);
    packet->size = size > 0 ? (size_t)size : 0;
    return size >= 0 && !hung_up;
}

bool kv_process_speaks_within(const kv_process *process, double seconds) {
    return poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, (int)(seconds * 1000)) > 0;
}

bool kv_process_has_ended(const kv_process *process) {
    /* Left unreaped, so that its group's number can't be reused before it is killed. */
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

/* Death is polled for, since a child of the plugin may hold the socket open. */
static kv_wait_result keep_waiting(kv_process *process, uint64_t start_ns, double timeout_s,
                                   kv_executor *executor, kv_packet *packet) {
    for (;;) {
        bool ended = kv_process_has_ended(process);
        bool overdue = (double)(kv_monotonic_ns() - start_ns) > timeout_s * 1e9;
        if (listen_for(process, ended || overdue ? 0 : process->socket < 0 ? 1 : 10, packet))
            return KV_HEARD;
        if (ended)
            return KV_ENDED;
        if (executor->is_cancelled(executor))
            return KV_CANCELLED;
        if (overdue)
            return KV_OVERDUE;
    }
}

kv_wait_result kv_process_wait(kv_process *process, double timeout_s, kv_executor *executor,
                               kv_packet *packet) {
    uint64_t start_ns = kv_monotonic_ns();
    if (listen_for(process, 2, packet)) /* most calls are over before the core could be lent */
        return KV_HEARD;
    executor->set_idle(executor, true);
    kv_wait_result result = keep_waiting(process, start_ns, timeout_s, executor, packet);
    executor->set_idle(executor, false);
    return result;
}

/* A process stuck in a device driver may never die, and mustn't take a pool thread with it. */
static int reap(pid_t pid) {
    int status = SIGKILL;
    for (useconds_t pause = 100; waitpid(pid, &status, WNOHANG) == 0; pause += pause / 2) {
        if (pause > 2000000) {
            kv_log("runner %d outlives SIGKILL, and is left behind", (int)pid);
            break;
        }
        usleep(pause);
    }
    return status;
}

int kv_process_stop(kv_process *process) {
    if (!process->pid)
        return 0;
    kill(-process->pid, SIGKILL);
    kill(process->pid, SIGKILL); /* it may have left its group */
    int status = reap(process->pid);
    process->pid = 0;
    collect_output(process);
    close_once(&process->socket);
    close_once(&process->output);
    return status;
}
