#include "daemon/store/cases/flakiness.h"

int kv_streak_length(const kv_observation *items, int count) {
    int length = count > 0;
    while (length < count && items[count - 1 - length].failed == items[count - 1].failed)
        length++;
    return length;
}

/* As far as is known. */
static bool ran_same_code(const kv_observation *a, const kv_observation *b) {
    return a->code == b->code && (a->code || a->build == b->build);
}

static kv_case_status in_one_run(const kv_observation *items, int count) {
    for (const kv_observation *a = items; a < items + count; a++)
        for (const kv_observation *b = items; b < a; b++)
            if (a->failed != b->failed && a->run && a->run == b->run && a->place == b->place &&
                a->seed == b->seed && ran_same_code(a, b))
                return KV_FLAKY;
    return KV_PASSING;
}

/* How often the verdict changed on the host and the code of `like`, and perhaps on its seed. */
static int changes(const kv_observation *items, int count, const kv_observation *like,
                   bool on_its_seed) {
    int found = 0;
    const kv_observation *before = NULL;
    for (const kv_observation *each = items; each < items + count; each++)
        if (each->place == like->place && ran_same_code(each, like) &&
            (!on_its_seed || each->seed == like->seed)) {
            found += before && before->failed != each->failed;
            before = each;
        }
    return found;
}

static kv_case_status in_one_build(const kv_observation *items, int count) {
    kv_case_status sign = KV_PASSING;
    for (const kv_observation *each = items; each < items + count; each++) {
        /* Without a hash of the code, two changes may be a break and its fix. */
        int enough = each->code ? 2 : 3;
        if (!each->failed || changes(items, count, each, false) < enough)
            continue;
        if (changes(items, count, each, true) >= enough)
            return KV_FLAKY;
        sign = KV_INTERMITTENT;
    }
    return sign;
}

/* One observation for each build, which is a failure if it had any. Those of no known build each
 * stand alone. */
static int one_for_each_build(const kv_observation *items, int count,
                              const kv_observation *builds[KV_RECENT]) {
    int found = 0;
    for (const kv_observation *each = items; each < items + count; each++) {
        int i = each->build || each->code ? 0 : found;
        while (i < found && (builds[i]->build != each->build || builds[i]->code != each->code))
            i++;
        if (i == found || each->failed)
            builds[i] = each;
        found += i == found;
    }
    return found;
}

/* A break and its fix make one such build, and a second break makes another of the other verdict.
 * It takes two of the same verdict to be more than bad luck. */
static void find_lone_builds(const kv_observation *items, int count, kv_flakiness *signs) {
    const kv_observation *builds[KV_RECENT];
    int build_count = one_for_each_build(items, count, builds), lone[2] = {0};
    kv_case_status sign[2] = {KV_PASSING, KV_PASSING};
    for (int i = 1; i + 1 < build_count; i++) {
        const kv_observation *before = builds[i - 1], *each = builds[i], *after = builds[i + 1];
        if (each->failed == before->failed || each->failed == after->failed)
            continue;
        bool on_one_seed = each->seed == before->seed && each->seed == after->seed;
        sign[each->failed] =
            kv_stronger_sign(sign[each->failed], on_one_seed ? KV_FLAKY : KV_INTERMITTENT);
        if (++lone[each->failed] >= 2)
            signs->across_builds = kv_stronger_sign(signs->across_builds, sign[each->failed]);
    }
    signs->one_off = sign[true];
}

kv_flakiness kv_flakiness_of(const kv_observation *items, int count) {
    int streak = kv_streak_length(items, count);
    if (streak == count || streak >= KV_SETTLED)
        return (kv_flakiness){0};
    kv_flakiness signs = {in_one_run(items, count), in_one_build(items, count), KV_PASSING,
                          KV_PASSING};
    find_lone_builds(items, count, &signs);
    return signs;
}
