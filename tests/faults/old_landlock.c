/* Preloaded, it makes the kernel's Landlock seem to have the version in KEVAL_LANDLOCK, or to be
 * missing if that is 0. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As libc's own does, it takes six arguments however many were given. */
__attribute__((no_sanitize("address", "thread"))) long syscall(long sysno, ...) {
    long a[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    const char *version = sysno == SYS_landlock_create_ruleset ? getenv("KEVAL_LANDLOCK") : NULL;
    if (version && *version == '0') {
        errno = ENOSYS;
        return -1;
    }
    if (version && !a[0])
        return strtol(version, NULL, 10);
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(sysno, a[0], a[1], a[2], a[3], a[4], a[5]);
}
