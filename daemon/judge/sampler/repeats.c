#include "daemon/judge/sampler/repeats.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A sound sample has a match or two by chance; only a wrong distribution has hundreds. */
enum { MAX_MATCHES = 256, LOOK_AHEAD = 16 };

/* Evidence is minus the logarithm of a chance. Equal hashes give no more than their own width
 * allows, and past `certain` a p-value is 0. */
static const double most_per_window = 56 * M_LN2, certain = 800;

typedef struct {
    int64_t source, copy; /* where the two runs start */
    int64_t length;
    double evidence;
} match;

typedef struct {
    const kv_repeats *repeats;
    const kv_draws *draws; /* which hold the copies */
    const kv_anchors *anchors;
    int64_t resume_at; /* the first anchor that is in no match so far */
    int examined;
    match best;
} search;

static int slot_bits_for(int64_t anchors) {
    return 64 - __builtin_clzll((uint64_t)(anchors + anchors / 2) | 1);
}

uint64_t kv_repeats_footprint(int64_t draws) {
    int64_t anchors = kv_anchors_limit(draws);
    return 2 * (uint64_t)anchors * sizeof(kv_anchor) + (sizeof(uint32_t) << slot_bits_for(anchors));
}

static uint64_t home_slot(const kv_repeats *repeats, uint64_t hash) {
    return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9U >> (64 - repeats->slot_bits);
}

/* Above its anchor's number, a slot holds some bits of the hash, which spare most looks at it. */
static uint32_t tag_of(const kv_repeats *repeats, uint64_t hash) {
    return (uint32_t)(hash >> 24) >> repeats->slot_bits << repeats->slot_bits;
}

static int64_t anchor_in(const kv_repeats *repeats, uint32_t slot) {
    return (int64_t)(slot & ((1U << repeats->slot_bits) - 1)) - 1;
}

static bool holds(const kv_repeats *repeats, uint32_t slot, uint64_t hash) {
    return (slot ^ tag_of(repeats, hash)) >> repeats->slot_bits == 0 &&
           repeats->anchors.items[anchor_in(repeats, slot)].hash == hash;
}

/* The slot that holds a hash, or the empty one where it would go. */
static uint32_t *find_slot(const kv_repeats *repeats, uint64_t hash) {
    uint64_t mask = ((uint64_t)1 << repeats->slot_bits) - 1, slot = home_slot(repeats, hash);
    while (repeats->slots[slot] && !holds(repeats, repeats->slots[slot], hash))
        slot = (slot + 1) & mask;
    return &repeats->slots[slot];
}

static double surprise(const search *work, int64_t key) {
    const kv_law *law = work->draws->law;
    const kv_histogram *observed = work->repeats->observed;
    if (key < law->first || key > law->last)
        return 0;
    double chance = kv_law_atom(law, key);
    if (observed)
        chance =
            fmax(chance, (double)kv_histogram_count(observed, kv_histogram_find(observed, key)) /
                             (double)work->draws->count);
    return -log(chance);
}

static double weigh_draws(const search *work, int64_t first, int64_t end) {
    double evidence = 0, each = 0;
    int64_t keys[KV_BLOCK];
    for (int64_t at = first; at < end; at += KV_BLOCK) {
        int64_t count = kv_draws_keys(work->draws, at, end, keys);
        for (int64_t i = 0; i < count; i++) {
            if (i == 0 || keys[i] != keys[i - 1])
                each = surprise(work, keys[i]);
            evidence += each;
        }
    }
    return evidence;
}

/* Follows two equal anchors for as long as their successors agree too. */
static void follow(search *work, int64_t source, int64_t copy) {
    const kv_anchors *sources = &work->repeats->anchors, *copies = work->anchors;
    match found = {.source = sources->items[source].position, .copy = copies->items[copy].position};
    for (; source < sources->count && copy < copies->count; source++, copy++) {
        kv_anchor a = sources->items[source], b = copies->items[copy];
        if (a.hash != b.hash || a.position - found.source != b.position - found.copy)
            break;
        int64_t unweighed = kv_max(b.position, found.copy + found.length);
        int64_t end = b.position + copies->window;
        if (found.evidence < certain)
            found.evidence += fmin(weigh_draws(work, unweighed, end), most_per_window);
        found.length = end - found.copy;
    }
    work->resume_at = copy;
    work->examined++;
    if (found.evidence > work->best.evidence)
        work->best = found;
}

/* Looks each anchor up among the first sample's, to which that sample's own are added in turn. */
static match find_best_match(const kv_repeats *repeats, const kv_draws *draws,
                             const kv_anchors *anchors) {
    search work = {.repeats = repeats, .draws = draws, .anchors = anchors};
    for (int64_t i = 0; i < anchors->count; i++) {
        uint64_t coming = anchors->items[kv_min(i + LOOK_AHEAD, anchors->count - 1)].hash;
        __builtin_prefetch(&repeats->slots[home_slot(repeats, coming)]);
        uint32_t *slot = find_slot(repeats, anchors->items[i].hash);
        if (!*slot && anchors == &repeats->anchors)
            *slot = tag_of(repeats, anchors->items[i].hash) | ((uint32_t)i + 1);
        else if (*slot && i >= work.resume_at && work.examined < MAX_MATCHES &&
                 work.best.evidence < certain)
            follow(&work, anchor_in(repeats, *slot), i);
    }
    return work.best;
}

static double p_value_of(match found, const kv_draws *draws, const kv_anchors *anchors) {
    double places = (double)(draws->count - anchors->window + 1);
    return kv_smallest_of(exp(-found.evidence), places * places);
}

bool kv_repeats_test(kv_repeats *repeats, const kv_draws *draws, kv_finding *finding) {
    const kv_anchors *anchors = &repeats->anchors;
    if (!kv_anchors_read(&repeats->anchors, draws))
        return false;
    repeats->slot_bits = slot_bits_for(anchors->count);
    repeats->slots = kv_allocate((size_t)1 << repeats->slot_bits, sizeof *repeats->slots);
    match found = find_best_match(repeats, draws, anchors);
    double p_value = p_value_of(found, draws, anchors);
    const char *at_least = anchors->spacing > 1 ? "at least " : "";
    if (found.copy - found.source == 1)
        *finding = kv_finding_make(
            p_value, "stuck_value", "%s%" PRId64 " draws in a row from element %" PRId64 " are %s",
            at_least, found.length + 1, found.source,
            kv_number_format(kv_view_get(&draws->view, found.source), draws->law->dtype).text);
    else
        *finding = kv_finding_make(p_value, "repeated_block",
                                   "%s%" PRId64 " draws from element %" PRId64
                                   " repeat those %" PRId64 " earlier",
                                   at_least, found.length, found.copy, found.copy - found.source);
    return true;
}

static kv_finding describe_next_seed(match found, const kv_draws *draws,
                                     const kv_anchors *anchors) {
    double p_value = p_value_of(found, draws, anchors);
    if (found.source != found.copy)
        return kv_finding_make(p_value, "shifted_stream",
                               "the next seed gives this seed's draws shifted by %" PRId64
                               " (at least %" PRId64 " of them), as when the seed is added to a "
                               "counter",
                               found.source - found.copy, found.length);
    if (found.length > draws->count / 2)
        return kv_finding_make(p_value, "seed_ignored", "the next seed gives the same draws");
    return kv_finding_make(p_value, "seed_ignored",
                           "the next seed gives the same draws in part: at least %" PRId64
                           " from element %" PRId64,
                           found.length, found.copy);
}

bool kv_repeats_test_next_seed(const kv_repeats *repeats, const kv_draws *draws,
                               kv_finding *finding) {
    kv_anchors anchors;
    bool done = kv_anchors_read(&anchors, draws);
    if (done)
        *finding = describe_next_seed(find_best_match(repeats, draws, &anchors), draws, &anchors);
    kv_anchors_free(&anchors);
    return done;
}

void kv_repeats_free(kv_repeats *repeats) {
    kv_anchors_free(&repeats->anchors);
    free(repeats->slots);
    *repeats = (kv_repeats){0};
}
