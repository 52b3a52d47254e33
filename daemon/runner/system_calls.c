#include "daemon/runner/system_calls.h"

#include "daemon/runner/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <string.h>
#include <sys/socket.h>

/* Its first failure sticks. */
typedef struct {
    scmp_filter_ctx rules;
    int failure;
} filter;

static void refuse(filter *self, int call, int code, const struct scmp_arg_cmp *condition) {
    if (!self->failure)
        self->failure = seccomp_rule_add_array(self->rules, SCMP_ACT_ERRNO(code), call,
                                               condition != NULL, condition);
}

/* Drivers need local sockets, and netlink to find their devices. */
static void refuse_network(filter *self) {
    for (int family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX)
            refuse(self, SCMP_SYS(socket), EACCES, &SCMP_A0(SCMP_CMP_EQ, family, 0));
    refuse(self, SCMP_SYS(socket), EACCES, &SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0));
    refuse(self, SCMP_SYS(io_uring_setup), ENOSYS, NULL); /* a ring can make sockets too */
}

/* The kernel reads only the low half of a pid. */
static void refuse_signals(filter *self, pid_t daemon) {
    const int calls[] = {SCMP_SYS(kill), SCMP_SYS(tkill), SCMP_SYS(tgkill),
                         SCMP_SYS(rt_sigqueueinfo), SCMP_SYS(rt_tgsigqueueinfo)};
    const pid_t pids[] = {daemon, -getpgid(daemon), -1};
    for (size_t c = 0; c < sizeof calls / sizeof *calls; c++)
        for (size_t p = 0; p < sizeof pids / sizeof *pids; p++)
            if (pids[p]) /* a group outside our namespace reads as 0, which means our own */
                refuse(self, calls[c], EPERM,
                       &SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)pids[p]));
    refuse(self, SCMP_SYS(pidfd_send_signal), ENOSYS, NULL);
}

/* The ways to empty a file without opening it for writing. */
static void refuse_truncation(filter *self) {
    const int mask = O_ACCMODE | O_TRUNC;
    refuse(self, SCMP_SYS(truncate), EACCES, NULL);
    refuse(self, SCMP_SYS(open), EACCES, &SCMP_A1(SCMP_CMP_MASKED_EQ, mask, O_TRUNC));
    refuse(self, SCMP_SYS(openat), EACCES, &SCMP_A2(SCMP_CMP_MASKED_EQ, mask, O_TRUNC));
    refuse(self, SCMP_SYS(openat2), ENOSYS, NULL);
}

bool kv_restrict_system_calls(bool network, kv_error *error) {
    filter self = {seccomp_init(SCMP_ACT_ALLOW), 0};
    if (!self.rules)
        return kv_fail(error, KV_UNAVAILABLE, "seccomp is unavailable");
    int landlock = kv_landlock_version();
    if (!network)
        refuse_network(&self);
    if (landlock < KV_LANDLOCK_SCOPES)
        refuse_signals(&self, getppid());
    if (landlock >= KV_LANDLOCK_USABLE && landlock < KV_LANDLOCK_TRUNCATES)
        refuse_truncation(&self);
    /* Another process's limit on processor time is a way to signal it. */
    refuse(&self, SCMP_SYS(prlimit64), EPERM, &SCMP_A0(SCMP_CMP_NE, 0, 0));
    /* Else kernels before 5.16 slow the plugin's stores, and so change its time. */
    seccomp_attr_set(self.rules, SCMP_FLTATR_CTL_SSB, 1);
    int failure = self.failure ? self.failure : seccomp_load(self.rules);
    seccomp_release(self.rules);
    return !failure || kv_fail(error, KV_UNAVAILABLE, "seccomp failed: %s", strerror(-failure));
}
