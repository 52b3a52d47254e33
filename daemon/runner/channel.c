#include "daemon/runner/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static pid_t runner_pid, daemon_pid;
static _Atomic uint64_t sequence;

static noreturn void end_process_group(void) {
    kill(-runner_pid, SIGKILL);
    _exit(1);
}

/* For when the plugin never returns. PR_SET_PDEATHSIG would follow the daemon's thread, not its
 * process, and would spare the plugin's children; a descriptor is the plugin's to close. */
static void *watch_daemon(void *unused) {
    (void)unused;
    while (getppid() == daemon_pid)
        nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
    end_process_group();
}

static bool start_watching(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* the plugin's signals stay on its threads */
    pthread_t watcher;
    bool started = pthread_create(&watcher, NULL, watch_daemon, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool kv_channel_open(void) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(KV_RUNNER_SOCKET_FD, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    daemon_pid = peer.pid;
    runner_pid = getpid();
    fcntl(KV_RUNNER_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    fcntl(KV_RUNNER_IMAGE_FD, F_SETFD, FD_CLOEXEC);
    return start_watching();
}

static noreturn void leave(bool daemon_hung_up) {
    if (daemon_hung_up)
        end_process_group();
    _exit(KV_RUNNER_EXIT_CUT_OFF);
}

void kv_channel_receive(kv_runner_request *request, kv_runner_buffers *buffers) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof buffers->fds)];
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof *request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(KV_RUNNER_SOCKET_FD, &message, MSG_CMSG_CLOEXEC));
    if (size != sizeof *request)
        leave(size == 0 || errno == ECONNRESET);
    sequence = request->sequence;

    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    memset(buffers->fds, -1, sizeof buffers->fds);
    buffers->count = rights ? (int)((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int)) : 0;
    if (rights)
        memcpy(buffers->fds, CMSG_DATA(rights), buffers->count * sizeof(int));
}

void kv_channel_send(kv_runner_reply *reply) {
    if (getpid() != runner_pid)
        return;
    reply->magic = KV_RUNNER_MAGIC;
    reply->sequence = sequence;
    if (TEMP_FAILURE_RETRY(send(KV_RUNNER_SOCKET_FD, reply, sizeof *reply, MSG_NOSIGNAL)) < 0)
        leave(errno == EPIPE);
}

void kv_channel_end_if_forked(void) {
    if (getpid() != runner_pid)
        _exit(0);
}
