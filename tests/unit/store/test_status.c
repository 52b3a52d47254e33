#include "daemon/store/observations.h"

#include <criterion/criterion.h>

/* A job is its verdict (P or F), its seed's digit and its build's, 0 for unknown. */
static const char *status_of(const char *jobs) {
    kv_observations recent = {0};
    for (; *jobs; jobs += jobs[3] ? 4 : 3)
        recent.items[recent.count++] =
            (kv_observation){jobs[1] - '0', jobs[2] - '0', jobs[0] == 'F'};
    return kv_case_status_names[kv_observations_status(&recent)];
}

Test(status, follows_the_latest_verdict) {
    cr_expect_str_eq(status_of("P10"), "passing");
    cr_expect_str_eq(status_of("P11 P21 F31"), "failing");
    cr_expect_str_eq(status_of("F10 F10 P10"), "passing");
}

Test(status, breaks_and_fixes_are_not_flakiness) {
    cr_expect_str_eq(status_of("P10 F10 P10"), "passing");
    cr_expect_str_eq(status_of("P11 F12 P13 F14"), "failing");
    cr_expect_str_eq(status_of("P11 F12 P11 F12 P11"), "passing");
}

Test(status, flaky_alternates_on_one_seed) {
    cr_expect_str_eq(status_of("P11 F11 P11"), "flaky");
    cr_expect_str_eq(status_of("P10 F10 P10 F10"), "flaky");
    cr_expect_str_eq(status_of("P11 F11 P11 P21"), "flaky");
}

Test(status, intermittent_differs_by_seed) {
    cr_expect_str_eq(status_of("P11 F21 P31"), "intermittent");
    cr_expect_str_eq(status_of("P10 F20 P10 F20"), "intermittent");
}

Test(status, a_long_streak_or_a_new_build_settles_it) {
    cr_expect_str_eq(status_of("P11 F11 P11 P11 P11 P11 P11 P11 P11 P11 P11"), "flaky");
    cr_expect_str_eq(status_of("P11 F11 P11 P11 P11 P11 P11 P11 P11 P11 P11 P11"), "passing");
    cr_expect_str_eq(status_of("P11 F11 P11 F11 P12"), "passing");
}
