/* Seeded simulations of nightly times. With --verbose they print the rates in
 * docs/reference/slowdowns.md. */
#include "daemon/store/cases/pace.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { CASES = 1000, NIGHTS_AFTER = 20, MOST_NIGHTS = 100 };

typedef struct {
    double noise, spike_chance;
    int quiet_nights;
    double step, creep; /* the time's growth after those nights: once, and on each night */
} story;

/* Shares of the cases, but for the first, which is of the quiet case-nights. */
typedef struct {
    double false_alarms, within_3, within_10, right_night, listed_at_end;
} rates;

static double draw_time(const story *told, int night, unsigned short seed[3]) {
    double radius = sqrt(-2 * log(1 - erand48(seed)));
    double time = 1e6 * exp(told->noise * radius * cos(2 * M_PI * erand48(seed)));
    if (erand48(seed) < told->spike_chance)
        time *= 1.5 + 2 * erand48(seed);
    int slow_nights = night + 1 - told->quiet_nights;
    return slow_nights > 0 ? time * (1 + told->step) * pow(1 + told->creep, slow_nights) : time;
}

static void simulate_case(const story *told, unsigned short seed[3], rates *sums) {
    int64_t ns[MOST_NIGHTS];
    kv_pace pace = {0};
    int took = 0;
    for (int night = 0; night < told->quiet_nights + NIGHTS_AFTER; night++) {
        ns[night] = llround(draw_time(told, night, seed));
        int count = MIN(night + 1, KV_PACE_WINDOW);
        int slow = kv_pace_advance(&pace, ns + night + 1 - count, count);
        if (night < told->quiet_nights) {
            sums->false_alarms += slow > 0;
        } else if (slow && !took) {
            took = night + 1 - told->quiet_nights;
            sums->right_night += slow == took;
        }
    }
    sums->within_3 += took && took <= 3;
    sums->within_10 += took && took <= 10;
    sums->listed_at_end += pace.slow_ns > 0;
}

static rates simulate(story told) {
    unsigned short seed[3] = {1, 2, 3};
    rates sums = {0};
    for (int i = 0; i < CASES; i++)
        simulate_case(&told, seed, &sums);
    rates found = {sums.false_alarms / CASES / told.quiet_nights, sums.within_3 / CASES,
                   sums.within_10 / CASES, sums.right_night / CASES, sums.listed_at_end / CASES};
    cr_log_info(
        "step %g, creep %g, noise %g, spikes %g, after %d nights: in 3 nights %g, in 10 %g, "
        "the right night %g, listed %g, false alarms in 1,000 %.2f",
        told.step, told.creep, told.noise, told.spike_chance, told.quiet_nights, found.within_3,
        found.within_10, found.right_night, found.listed_at_end, 1000 * found.false_alarms);
    cr_expect_lt(found.false_alarms, 0.001);
    cr_expect_geq(found.listed_at_end, 0.98);
    return found;
}

Test(pace, a_step_of_15_percent_is_found_within_three_nights) {
    rates found = simulate((story){.noise = 0.03, .quiet_nights = 60, .step = 0.15});
    cr_expect_geq(found.within_3, 0.99);
    cr_expect_geq(found.right_night, 0.9);
}

Test(pace, a_short_history_is_enough) {
    cr_expect_geq(simulate((story){.noise = 0.03, .quiet_nights = 10, .step = 0.15}).within_3,
                  0.95);
}

Test(pace, spikes_neither_raise_alarms_nor_hide_a_step) {
    story told = {.noise = 0.03, .spike_chance = 0.02, .quiet_nights = 60, .step = 0.15};
    cr_expect_geq(simulate(told).within_3, 0.97);
}

Test(pace, the_margin_follows_the_noise) {
    cr_expect_geq(simulate((story){.noise = 0.005, .quiet_nights = 30, .step = 0.08}).within_3,
                  0.97);
    cr_expect_geq(simulate((story){.noise = 0.1, .quiet_nights = 60, .step = 0.5}).within_10, 0.97);
}

Test(pace, a_creep_does_not_become_the_usual_time) {
    cr_expect_geq(simulate((story){.noise = 0.03, .quiet_nights = 30, .creep = 0.01}).within_10,
                  0.5);
}
