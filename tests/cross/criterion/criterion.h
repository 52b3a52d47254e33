/* The part of criterion's interface that the cross-compiled tests use. Criterion itself starts each
 * test through exec and ptrace, which user-mode emulation lacks. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cross_add_test(const char *name, void (*test)(void));

/* Prints the failure. A fatal one ends the test. `format` starts with a space, so is never empty.
 */
__attribute__((format(printf, 4, 5))) void cross_fail(bool is_fatal, const char *file, int line,
                                                      const char *format, ...);

#define Test(suite, name, ...)                                                                     \
    static void suite##_##name##_test(void);                                                       \
    __attribute__((constructor)) static void suite##_##name##_add(void) {                          \
        cross_add_test(#suite "::" #name, suite##_##name##_test);                                  \
    }                                                                                              \
    static void suite##_##name##_test(void)

#define CROSS_CHECK(is_fatal, holds, ...)                                                          \
    ((holds) ? (void)0 : cross_fail(is_fatal, __FILE__, __LINE__, " " __VA_ARGS__))

#define cr_assert(holds, ...) CROSS_CHECK(true, holds, __VA_ARGS__)
#define cr_expect(holds, ...) CROSS_CHECK(false, holds, __VA_ARGS__)
#define cr_assert_fail(...) cr_assert(false, __VA_ARGS__)
#define cr_assert_not(holds, ...) cr_assert(!(holds), __VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_expect_not(holds, ...) cr_expect(!(holds), __VA_ARGS__)
#define cr_expect_eq(a, b, ...) cr_expect((a) == (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_expect_gt(a, b, ...) cr_expect((a) > (b), __VA_ARGS__)
#define cr_expect_str_eq(a, b, ...) cr_expect(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_assert_float_eq(a, b, margin, ...) cr_assert(fabs((a) - (b)) <= (margin), __VA_ARGS__)
