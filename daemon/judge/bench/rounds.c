#include "daemon/judge/bench/rounds.h"

#include "daemon/base/clock.h"
#include "daemon/base/entropy.h"
#include "daemon/judge/bench/estimate.h"
#include "daemon/judge/inputs/random.h"
#include "daemon/judge/run/calls.h"
#include "daemon/judge/run/case.h"

enum { FEWEST_JUDGED = 4, JUDGING_RATE = 8, FIRST_LOOK = 32 };

static const double warm_up_share = 0.05;

kv_spec kv_timed_case(const kv_spec *job, int call) {
    kv_spec timed = *job;
    timed.seed = kv_random_word(job->seed, KV_STREAM_PLAN, call) >> 11;
    timed.keep = false;
    return timed;
}

static bool begin(const kv_spec *job, kv_contender *self) {
    self->spec = *job;
    self->trial =
        (kv_trial){&self->context,           self->session,   KV_NO_PROBE, true, &self->result,
                   .earlier = self->earlier, .is_timed = true};
    kv_case_begin(&self->trial, &self->spec);
    return kv_trial_reserve(&self->trial, kv_tensor_count(job));
}

/* Drawn once the call has returned, and from no seed that a kernel sees: half of the first calls,
 * and ever fewer of the rest. */
static bool is_sampled(int round) {
    return kv_entropy() % (uint64_t)kv_max(round, 2 * JUDGING_RATE) < JUDGING_RATE;
}

static bool call(const kv_spec *job, kv_contender *self, int number) {
    kv_times *times = &self->times;
    kv_call_outcome outcome;
    self->spec = kv_timed_case(job, number);
    if (!kv_trial_call_afresh(&self->trial, number, &outcome))
        return false;
    if (number >= KV_FIRST_WARM_UP_CALL)
        return true;
    times->kernel_ns[times->count] = outcome.kernel_ns;
    times->device_ns[times->count] = outcome.device_ns;
    if (!is_sampled(times->count++))
        return true;
    self->judged++;
    return kv_trial_judge_last_call(&self->trial);
}

/* `numbers` are those of the two calls. Gives the one that went wrong, or NULL. */
static kv_contender *run_round(const kv_spec *job, kv_contender *const *pair, const int *numbers) {
    int first = (int)(kv_entropy() & 1);
    for (int turn = 0; turn < 2; turn++)
        if (pair[first ^ turn] && !call(job, pair[first ^ turn], numbers[first ^ turn]))
            return pair[first ^ turn];
    return NULL;
}

static double share_spent(const kv_spec *job, uint64_t start_ns) {
    return (double)(kv_monotonic_ns() - start_ns) * 1e-9 / job->bench.budget_s;
}

static kv_contender *warm_up(const kv_spec *job, kv_contender *const *pair, uint64_t start_ns) {
    for (int side = 0; side < 2; side++)
        if (pair[side] && !begin(job, pair[side]))
            return pair[side];
    kv_contender *troubled = NULL;
    for (int round = 0; !troubled && round < KV_MOST_WARM_UPS &&
                        (round < 2 || share_spent(job, start_ns) < warm_up_share);
         round++) {
        int number = KV_FIRST_WARM_UP_CALL + 2 * round;
        troubled = run_round(job, pair, (int[]){number, number + 1});
    }
    return troubled;
}

/* It looks only as the count doubles, since each look is a chance to stop on luck. */
static bool is_stable(kv_contender *const *pair, int rounds) {
    static const kv_times none;
    return rounds >= FIRST_LOOK && (rounds & (rounds - 1)) == 0 &&
           kv_timing_of(&pair[0]->times, pair[1] ? &pair[1]->times : &none).stable;
}

static bool is_over(kv_contender *const *pair, int rounds, double spent) {
    if (rounds < KV_FEWEST_ROUNDS || pair[0]->judged < FEWEST_JUDGED ||
        (pair[1] && !pair[1]->judged))
        return false;
    return spent >= 1 || is_stable(pair, rounds);
}

kv_contender *kv_rounds_run(const kv_spec *job, kv_contender *kernel, kv_contender *baseline) {
    kv_contender *const pair[] = {kernel, baseline};
    kv_executor *executor = kernel->context.executor;
    uint64_t start_ns = kv_monotonic_ns();
    kv_contender *troubled = warm_up(job, pair, start_ns);
    for (int round = 0; !troubled && round < KV_MOST_ROUNDS; round++) {
        double spent = share_spent(job, start_ns);
        if (is_over(pair, round, spent))
            break;
        executor->report_progress(executor, spent < 1 ? spent : 1);
        troubled = run_round(job, pair, (int[]){round, KV_FIRST_BASELINE_CALL + round});
    }
    if (troubled)
        kv_case_end(&troubled->trial, &troubled->spec);
    return troubled;
}
