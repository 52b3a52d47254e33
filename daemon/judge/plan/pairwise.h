/* Few combinations of some factors' levels, among which each two factors meet at all their levels.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KV_MAX_FACTORS = 56, KV_MAX_LEVELS = 8 };

/* Start from all zeros. */
typedef struct {
    int count, turn;
    int levels[KV_MAX_FACTORS];
    uint64_t met[KV_MAX_FACTORS][KV_MAX_FACTORS]; /* bit 8a + b of [f][g]: f was a when g was b */
} kv_pairwise;

/* Gives the factor's number. Levels beyond KV_MAX_LEVELS are left out. */
int kv_pairwise_add(kv_pairwise *pairs, int levels);

/* Counts a combination that the caller chose itself. */
void kv_pairwise_note(kv_pairwise *pairs, const int *chosen);

/* Chooses a level for each factor, and notes that. False once every pair has met. */
bool kv_pairwise_next(kv_pairwise *pairs, int *chosen);
