#include "daemon/judge/plan/pairwise.h"

enum { UNCHOSEN = -1 };

int kv_pairwise_add(kv_pairwise *pairs, int levels) {
    pairs->levels[pairs->count] = levels < KV_MAX_LEVELS ? levels : KV_MAX_LEVELS;
    return pairs->count++;
}

static bool have_met(const kv_pairwise *pairs, int f, int a, int g, int b) {
    return pairs->met[f][g] >> (KV_MAX_LEVELS * a + b) & 1;
}

void kv_pairwise_note(kv_pairwise *pairs, const int *chosen) {
    for (int f = 0; f < pairs->count; f++)
        for (int g = 0; g < pairs->count; g++)
            pairs->met[f][g] |= UINT64_C(1) << (KV_MAX_LEVELS * chosen[f] + chosen[g]);
    pairs->turn++;
}

static bool choose_unmet_pair(const kv_pairwise *pairs, int *chosen) {
    for (int f = 0; f < pairs->count; f++)
        for (int g = f + 1; g < pairs->count; g++) {
            if (__builtin_popcountll(pairs->met[f][g]) == pairs->levels[f] * pairs->levels[g])
                continue;
            int pair = 0;
            while (have_met(pairs, f, pair / pairs->levels[g], g, pair % pairs->levels[g]))
                pair++;
            chosen[f] = pair / pairs->levels[g];
            chosen[g] = pair % pairs->levels[g];
            return true;
        }
    return false;
}

/* The level that meets the most chosen ones for the first time. Equals take turns. */
static int best_level(const kv_pairwise *pairs, int f, const int *chosen) {
    int best = 0, most = -1;
    for (int i = 0; i < pairs->levels[f]; i++) {
        int level = (i + pairs->turn + f) % pairs->levels[f], gain = 0;
        for (int g = 0; g < pairs->count; g++)
            gain += chosen[g] != UNCHOSEN && !have_met(pairs, f, level, g, chosen[g]);
        if (gain > most) {
            most = gain;
            best = level;
        }
    }
    return best;
}

bool kv_pairwise_next(kv_pairwise *pairs, int *chosen) {
    for (int f = 0; f < pairs->count; f++)
        chosen[f] = UNCHOSEN;
    if (!choose_unmet_pair(pairs, chosen))
        return false;
    for (int f = 0; f < pairs->count; f++)
        if (chosen[f] == UNCHOSEN)
            chosen[f] = best_level(pairs, f, chosen);
    kv_pairwise_note(pairs, chosen);
    return true;
}
