#include "daemon/store/ledger/numbering.h"

#include "daemon/base/memory.h"

#include <stdlib.h>

void kv_numbering_reserve(kv_numbering *numbering, int more) {
    if (numbering->count + more <= numbering->room)
        return;
    numbering->slot_bits = 64 - __builtin_clzll(2ULL * (numbering->count + more));
    numbering->room = 1 << (numbering->slot_bits - 1);
    numbering->keys = kv_reallocate(numbering->keys, numbering->room, sizeof(kv_key));
    free(numbering->slots);
    numbering->slots = kv_allocate(2 * (size_t)numbering->room, sizeof *numbering->slots);
    for (int i = 0; i < numbering->count; i++)
        *kv_numbering_slot(numbering, &numbering->keys[i]) = i + 1;
}

void kv_numbering_free(kv_numbering *numbering) {
    free(numbering->keys);
    free(numbering->slots);
}
