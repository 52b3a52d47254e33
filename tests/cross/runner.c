/* Runs each test in a forked process of its own, for the stand-in criterion.h beside it. */
#include "tests/cross/criterion/criterion.h"

#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TESTS = 1024 };

static struct {
    const char *name;
    void (*run)(void);
} tests[MAX_TESTS];
static int test_count;
static bool has_failed;

void cross_add_test(const char *name, void (*test)(void)) {
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count].name = name;
    tests[test_count++].run = test;
}

void cross_fail(bool is_fatal, const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: failed", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    has_failed = true;
    if (is_fatal)
        _exit(EXIT_FAILURE);
}

static bool passes(void (*test)(void)) {
    pid_t child = fork();
    if (child == 0) {
        test();
        _exit(has_failed);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv) {
    int passed = 0;
    for (int i = 0; i < test_count; i++) {
        if (passes(tests[i].run))
            passed++;
        else
            fprintf(stderr, "FAIL %s\n", tests[i].name);
    }
    printf("%s: %d of %d tests passed\n", argv[argc - 1], passed, test_count);
    return test_count > 0 && passed == test_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
