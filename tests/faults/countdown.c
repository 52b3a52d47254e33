#include "tests/faults/countdown.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long calls_left;
static atomic_flag armed = ATOMIC_FLAG_INIT;

int accept4(int listener, void *address, void *size, int flags);
int accept4(int listener, void *address, void *size, int flags) {
    const char *fail_at = getenv("KEVAL_FAIL_AT");
    if (fail_at && !atomic_flag_test_and_set(&armed))
        calls_left = strtol(fail_at, NULL, 10);
    return (int)syscall(SYS_accept4, listener, address, size, flags);
}

bool kv_should_fail(void) {
    static const char note[] = "fault injected\n";
    if (--calls_left != 0)
        return false;
    syscall(SYS_write, STDERR_FILENO, note, sizeof note - 1);
    return true;
}
