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

ssize_t write(int file, const void *bytes, size_t size) {
    return fails(file) ? -1 : syscall(SYS_write, file, bytes, size);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    return fails(file) ? -1 : syscall(SYS_pwrite64, file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    return pwrite(file, bytes, size, offset);
}

int fsync(int file) {
    return fails(file) ? -1 : (int)syscall(SYS_fsync, file);
}

int fdatasync(int file) {
    return fails(file) ? -1 : (int)syscall(SYS_fdatasync, file);
}
