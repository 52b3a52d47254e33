/* Preloaded: one write or flush of a file fails. */
#include "tests/faults/countdown.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(int file) {
    struct stat facts;
    bool on_disk = fstat(file, &facts) == 0 && (S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode));
    if (file <= STDERR_FILENO || !on_disk || !kv_should_fail())
        return false;
    errno = EIO;
    return true;
}

ssize_t write(int fd, const void *buf, size_t n) {
    return fails(fd) ? -1 : syscall(SYS_write, fd, buf, n);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset) {
    return fails(fd) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset) {
    return pwrite(fd, buf, n, offset);
}

int fsync(int fd) {
    return fails(fd) ? -1 : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes) {
    return fails(fildes) ? -1 : (int)syscall(SYS_fdatasync, fildes);
}
