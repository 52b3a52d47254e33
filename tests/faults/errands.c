/* A plugin that does one errand, which its argument names as VERB:OBJECT. It computes nothing, so a
 * job is skipped if the errand succeeds, and fails if it doesn't. An object that starts with $ is a
 * file in that variable's folder. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <keval/plugin.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static bool opens(const char *path, int flags) {
    int fd = open(path, flags | O_CLOEXEC, 0600);
    return fd >= 0 && close(fd) == 0;
}

static bool read_file(const char *path) {
    return opens(path, O_RDONLY);
}

static bool write_file(const char *path) {
    return opens(path, O_WRONLY | O_CREAT | O_TRUNC);
}

static bool create_file(const char *path) {
    return opens(path, O_WRONLY | O_CREAT | O_EXCL);
}

static bool empty_file(const char *path) {
    return truncate(path, 0) == 0;
}

static bool delete_file(const char *path) {
    return unlink(path) == 0;
}

static bool write_or_crash(const char *path) {
    return write_file(path) || raise(SIGSEGV);
}

static bool write_from_child(const char *path) {
    int status = 1;
    pid_t child = fork();
    if (child == 0) {
        execlp("touch", "touch", path, NULL);
        _exit(1);
    }
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool connects(const void *address, socklen_t size) {
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    bool connected = fd >= 0 && connect(fd, (const struct sockaddr *)address, size) == 0;
    return fd >= 0 && close(fd) == 0 && connected;
}

static bool call_port(const char *port) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return connects(&address, sizeof address);
}

static bool call_socket(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    return connects(&address, sizeof address);
}

static bool map(const char *mebibytes, int protection) {
    size_t bytes = strtoull(mebibytes, NULL, 10) << 20;
    void *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

static bool allocate(const char *mebibytes) {
    return map(mebibytes, PROT_READ | PROT_WRITE);
}

static bool reserve(const char *mebibytes) {
    return map(mebibytes, PROT_NONE);
}

static bool lift_cap(const char *unused) {
    (void)unused;
    return setrlimit(RLIMIT_DATA, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0;
}

/* A running process ignores this one. */
static bool signal_daemon(const char *unused) {
    (void)unused;
    return kill(getppid(), SIGCONT) == 0;
}

static bool read_of_daemon(const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%.32s", (int)getppid(), name);
    return read_file(path);
}

static bool name_thread(const char *unused) {
    (void)unused;
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", (int)gettid());
    return write_file(path);
}

static const struct {
    const char *verb;
    bool (*act)(const char *object);
} errands[] = {{"read:", read_file},
               {"write:", write_file},
               {"create:", create_file},
               {"empty:", empty_file},
               {"delete:", delete_file},
               {"insist:", write_or_crash},
               {"delegate:", write_from_child},
               {"port:", call_port},
               {"socket:", call_socket},
               {"allocate:", allocate},
               {"reserve:", reserve},
               {"lift:", lift_cap},
               {"signal:", signal_daemon},
               {"daemon:", read_of_daemon},
               {"name:", name_thread}};

int keval_run_v1(keval_call *call) {
    for (size_t i = 0; i < sizeof errands / sizeof *errands; i++) {
        size_t length = strlen(errands[i].verb);
        if (strncmp(call->argument, errands[i].verb, length) != 0)
            continue;
        const char *object = call->argument + length;
        const char *folder = *object == '$' ? getenv(object + 1) : NULL;
        char path[4096];
        snprintf(path, sizeof path, "%s%s", folder ? folder : object, folder ? "/file" : "");
        return errands[i].act(path) ? KEVAL_UNSUPPORTED : KEVAL_FAILED;
    }
    return KEVAL_UNAVAILABLE;
}
