/* Noise grows with a kernel's time, so the work is done on logarithms. */
#include "daemon/store/cases/pace.h"

#include "daemon/base/sort.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A large change shows in the last few times, and a small one in the last several. */
enum { FEW = 3, SEVERAL = 9, FULL_WEIGHT = 20 };

static const double least_change = 0.068; /* 7% */
static const double least_change_ns = 1000;
static const double standard_errors = 4;

typedef struct {
    double at[KV_PACE_WINDOW];
    int count;
} series;

static series logarithms(const int64_t *ns, int count) {
    series made = {.count = count};
    for (int i = 0; i < count; i++)
        made.at[i] = log((double)ns[i]);
    return made;
}

static int64_t to_ns(double level) {
    return llround(fmin(exp(level), 0x1p62));
}

static const double *latest(const series *times, int count) {
    return times->at + times->count - count;
}

/* The mean of the middle half, which for three is their median. */
static double level_of(const double *values, int count) {
    double sorted[KV_PACE_WINDOW], sum = 0;
    int cut = (count + 1) / 4;
    memcpy(sorted, values, count * sizeof *values);
    kv_sort_reals(sorted, count);
    for (int i = cut; i < count - cut; i++)
        sum += sorted[i];
    return sum / (count - 2 * cut);
}

/* A few steps give a poor variance. It is drawn toward that of a typical machine, unless it is well
 * above it, when the truth may be higher still. */
static double tempered(double variance, int steps) {
    const double typical = 0.03, typical_steps = 3;
    double pooled =
        (variance * steps + typical * typical * typical_steps) / (steps + typical_steps);
    return sqrt(pooled) + fmax(0, sqrt(variance) - 1.5 * typical) * 8 / steps;
}

/* One time's standard deviation, from the steps between neighbours, as a change of level spoils
 * only one of those. The step into the latest `tested` times is left out, and so are outliers while
 * they are rare. */
static double noise_of(const series *times, int tested) {
    double steps[KV_PACE_WINDOW], squares = 0;
    int count = 0;
    for (int i = 1; i < times->count; i++)
        if (i != times->count - tested)
            steps[count++] = fabs(times->at[i] - times->at[i - 1]);
    kv_sort_reals(steps, count);
    int kept = count;
    while (kept > 1 && steps[kept - 1] > fmax(6 * steps[count / 2], least_change))
        kept--;
    if (count - kept > MAX(2, count / 5))
        kept = count;
    for (int i = 0; i < kept; i++)
        squares += steps[i] * steps[i] / 2;
    return tempered(squares / kept, kept);
}

/* How far apart noise could put the levels of two groups of times. */
static double margin_of(double noise, int count, int other_count) {
    return standard_errors * noise * sqrt(1.0 / count + 1.2 / other_count);
}

static double least_slowdown(int64_t usual_ns) {
    return fmax(least_change, log1p(least_change_ns / (double)usual_ns));
}

/* Whether the latest times lie beyond `usual` by a margin, which is negative for below. Nearly all
 * must be halfway there, so that a spike can't carry the rest. */
static bool lie_beyond(const series *times, int count, double usual, double margin) {
    double sum = 0;
    int stragglers = 0;
    for (int i = 0; i < count; i++) {
        double share = (latest(times, count)[i] - usual) / margin;
        sum += share;
        stragglers += share < 0.5;
    }
    return sum > count && stragglers <= count / 4;
}

/* How many of the latest `most` times are, taken together, nearer to `level` than to `usual`. */
static int count_since_change(const series *times, int most, double usual, double level) {
    double sum = 0, best = -INFINITY;
    int found = 1;
    for (int count = 1; count <= MIN(most, times->count - 1); count++) {
        double share = (*latest(times, count) - usual) / (level - usual);
        sum += fmax(fmin(share, 1), 0) - 0.5;
        if (sum > best) {
            best = sum;
            found = count;
        }
    }
    return found;
}

/* The level of the latest `count` times: of several, unless the last few have moved on. */
static double present_level(const series *times, int count) {
    int some = MIN(count, SEVERAL);
    double level = level_of(latest(times, some), some), newest = level_of(latest(times, FEW), FEW);
    return some >= FEW && fabs(newest - level) < least_change ? level : newest;
}

/* The latest few are left out, as they are the ones in question. While they are high, it waits
 * to see whether they are a slowdown. */
static void learn(kv_pace *pace, const series *times) {
    int weight = pace->age - FEW;
    if (weight < MAX(FEW, pace->weight + 1) || pace->weight >= FULL_WEIGHT)
        return;
    if (pace->weight && pace->age < FULL_WEIGHT &&
        level_of(latest(times, FEW), FEW) > log((double)pace->usual_ns) + least_change)
        return;
    pace->usual_ns = to_ns(level_of(latest(times, pace->age), weight));
    pace->weight = weight;
}

/* A chance dip that was taken for the usual time would make every later one slow, so a few times
 * must be twice as far down as up. */
static int seek_change(kv_pace *pace, const series *times, int count) {
    double usual = log((double)pace->usual_ns), least = least_slowdown(pace->usual_ns);
    double margin = margin_of(noise_of(times, count), count, pace->weight);
    double fall = count == FEW ? 2 * fmax(margin, least) : fmax(margin, least / 2);
    bool slower = lie_beyond(times, count, usual, fmax(margin, least));
    if (!slower && !lie_beyond(times, count, usual, -fall))
        return 0;
    double level = level_of(latest(times, count), count);
    if (slower && level_of(latest(times, FEW), FEW) - usual < least)
        return 0;
    pace->age = count_since_change(times, pace->age, usual, level);
    if (!slower) {
        *pace = (kv_pace){.usual_ns = to_ns(level), .weight = FEW, .age = pace->age};
        return 0;
    }
    pace->slow_ns = to_ns(present_level(times, pace->age));
    return pace->age;
}

/* It takes less to stay slow than to be found so, or a small slowdown would come and go. */
static void seek_recovery(kv_pace *pace, const series *times) {
    double usual = log((double)pace->usual_ns), least = least_slowdown(pace->usual_ns);
    double margin = fmax(least, margin_of(noise_of(times, 0), FEW, pace->weight));
    double excess = level_of(latest(times, FEW), FEW) - usual;
    double level = present_level(times, pace->age);
    bool recovered = excess < fmin(margin, (log((double)pace->slow_ns) - usual) / 3) ||
                     (pace->age >= SEVERAL && level - usual < 0.6 * least);
    pace->slow_ns = recovered ? 0 : to_ns(level);
    pace->age = recovered ? 0 : pace->age;
}

int kv_pace_advance(kv_pace *pace, const int64_t *ns, int count) {
    series times = logarithms(ns, count);
    int slow = 0;
    pace->age = MIN(pace->age + 1, count);
    if (count <= FEW)
        return 0;
    if (pace->slow_ns) {
        seek_recovery(pace, &times);
        return 0;
    }
    learn(pace, &times);
    if (pace->weight && pace->age >= FEW)
        slow = seek_change(pace, &times, FEW);
    if (!slow && pace->age >= SEVERAL && count > SEVERAL)
        slow = seek_change(pace, &times, SEVERAL);
    return slow;
}

void kv_pace_accept(kv_pace *pace) {
    *pace = (kv_pace){.usual_ns = pace->slow_ns, .weight = MIN(MAX(pace->age, FEW), SEVERAL)};
}

/* One time is less evidence than a few, so it must rise twice as far. */
bool kv_pace_may_jump(int64_t baseline_ns, int64_t now_ns) {
    return now_ns > baseline_ns &&
           log((double)now_ns / (double)baseline_ns) > 2 * least_slowdown(baseline_ns);
}

/* Under three times tell nothing of the noise, so the time must then double, and by 50 µs. */
bool kv_pace_jumps(const int64_t *ns, int count, int64_t baseline_ns, int64_t now_ns) {
    if (!kv_pace_may_jump(baseline_ns, now_ns))
        return false;
    if (count < FEW)
        return now_ns - baseline_ns > MAX(baseline_ns, 50000);
    series times = logarithms(ns, count);
    int some = MIN(count, SEVERAL);
    return log((double)now_ns) - level_of(latest(&times, some), some) >
           fmax(2 * least_slowdown(baseline_ns), margin_of(noise_of(&times, 0), 1, some));
}
