/* Numbers distinct keys from 0, in the order that they are first met. */
#pragma once

#include <stdint.h>
#include <string.h>

typedef struct {
    int32_t parts[4];
} kv_key;

/* Start from zeros. */
typedef struct {
    kv_key *keys; /* by number */
    int count, room;
    int32_t *slots; /* a hash table of numbers plus one, at most half full */
    int slot_bits;
} kv_numbering;

/* Makes room for that many new keys. */
void kv_numbering_reserve(kv_numbering *numbering, int more);
void kv_numbering_free(kv_numbering *numbering);

static inline int32_t *kv_numbering_slot(const kv_numbering *numbering, const kv_key *key) {
    uint64_t words[2];
    memcpy(words, key, sizeof words);
    uint64_t sum = words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xc2b2ae3d27d4eb4f;
    size_t slot = (sum ^ sum >> 32) * 0xd6e8feb86659fd93 >> (64 - numbering->slot_bits);
    while (numbering->slots[slot] &&
           memcmp(&numbering->keys[numbering->slots[slot] - 1], key, sizeof *key) != 0)
        slot = (slot + 1) & (2 * (size_t)numbering->room - 1);
    return &numbering->slots[slot];
}

/* There must be room for a new one. */
static inline int kv_number_of(kv_numbering *numbering, const kv_key *key) {
    int32_t *slot = kv_numbering_slot(numbering, key);
    if (!*slot) {
        numbering->keys[numbering->count] = *key;
        *slot = ++numbering->count;
    }
    return *slot - 1;
}
