#include "daemon/store/observations.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(kv_observation) == 16,
               "observations are stored as they lie in memory");

/* A streak this long settles a case, whatever came before. */
enum { SETTLED = 10 };

const char *const kv_case_status_names[KV_STATUS_END] = {"passing", "failing", "flaky",
                                                         "intermittent"};

kv_observations kv_observations_load(const void *items, size_t size) {
    kv_observations recent = {0};
    if (items && size <= sizeof recent.items) {
        memcpy(recent.items, items, size);
        recent.count = (int)(size / sizeof *recent.items);
    }
    return recent;
}

/* How many of the latest have the same verdict. */
static int streak(const kv_observations *recent) {
    const kv_observation *last = &recent->items[recent->count - 1];
    int length = 1;
    while (length < recent->count && last[-length].failed == last->failed)
        length++;
    return length;
}

/* How often the verdict changed in one build, on one seed or (with NULL) on any. */
static int changes(const kv_observations *recent, uint32_t build, const uint64_t *seed) {
    int count = 0;
    const kv_observation *before = NULL;
    for (const kv_observation *each = recent->items; each < recent->items + recent->count; each++)
        if (each->build == build && (!seed || each->seed == *seed)) {
            count += before && before->failed != each->failed;
            before = each;
        }
    return count;
}

kv_case_status kv_observations_status(const kv_observations *recent) {
    const kv_observation *last = &recent->items[recent->count - 1];
    /* Where the build is unknown, two changes may be a break and its fix. */
    int enough = last->build ? 2 : 3;
    if (streak(recent) >= SETTLED || changes(recent, last->build, NULL) < enough)
        return last->failed ? KV_FAILING : KV_PASSING;
    for (int i = 0; i < recent->count; i++)
        if (changes(recent, last->build, &recent->items[i].seed) >= enough)
            return KV_FLAKY;
    return KV_INTERMITTENT;
}
