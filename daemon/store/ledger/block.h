/* The ledger's entries, and how a block of them is packed: by field, each as offsets from its
 * lowest value in as few bytes as hold them. Released databases hold this format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "blocks are stored as they lie in memory");

/* Those that most searches read come first, so that they share pages. */
typedef enum {
    KV_AT_KERNEL,  /* a row of `kernels` */
    KV_AT_PLACE,   /* of `places` */
    KV_AT_LABELS,  /* of `label_sets` */
    KV_AT_OUTCOME, /* plus KV_WITHDRAWN in an entry that takes jobs out of the counts */
    KV_AT_JOBS,
    KV_AT_CREATED,
    KV_AT_SPREAD,   /* how much later they may have been created, where only the day is known */
    KV_AT_SEQ,      /* a row of `jobs` */
    KV_AT_RUN,      /* of `runs` */
    KV_AT_CASE_ROW, /* of `cases`, if the job passed or failed */
    KV_AT_CASE,     /* kv_case_number */
    KV_ENTRY_FIELDS
} kv_entry_field;

enum { KV_NAMED_FIELDS = KV_AT_LABELS + 1, KV_WITHDRAWN = 8, KV_OUTCOMES = 2 * KV_WITHDRAWN };

/* One job, or several that are alike. No value is negative, and 0 is no row. */
typedef struct kv_entry {
    int64_t at[KV_ENTRY_FIELDS];
} kv_entry;

/* Counts an entry's jobs under their outcome, or takes them off. */
static inline void kv_count_outcome(int64_t by_outcome[KV_WITHDRAWN], int64_t outcome,
                                    int64_t count) {
    by_outcome[outcome & (KV_WITHDRAWN - 1)] += outcome & KV_WITHDRAWN ? -count : count;
}

/* The ledger has two books. An entry in that of runs has the seq of a run that lists show, with
 * labels and a time of creation that it has had. Its `run` and place are those of a part, which its
 * outcome says is the run itself or one of its shards. */
typedef enum { KV_JOB_BOOK, KV_RUN_BOOK } kv_book;
enum { KV_OWN_PART, KV_SHARD_PART };

/* Both ends are included. */
typedef struct {
    int64_t low, high;
} kv_range;

/* Where some entries' values lie. */
typedef struct {
    int64_t count;
    kv_range ranges[KV_ENTRY_FIELDS];
    int64_t least_positive[KV_ENTRY_FIELDS];
} kv_zone;

kv_zone kv_zone_of(const kv_entry *entries, int count);
void kv_zone_merge(kv_zone *zone, const kv_zone *other);

typedef struct {
    const unsigned char *bytes;
    int64_t low;
    uint64_t mask;
    size_t width;
} kv_column;

/* Brings in part of a block's bytes. */
typedef void kv_block_fetch(void *source, size_t offset, size_t size);

typedef struct {
    kv_zone zone;
    const unsigned char *bytes;
    size_t offsets[KV_ENTRY_FIELDS];
    kv_block_fetch *fetch; /* NULL if they are all there */
    void *source;
    unsigned fetched; /* a set of fields */
} kv_block;

/* The packed entries of a zone, in memory that the caller frees. */
void *kv_block_pack(const kv_zone *zone, const kv_entry *entries, size_t *size);

/* Points the block at the bytes, given its zone. False if they can't be that zone's. */
bool kv_block_open(kv_block *block, const void *bytes, size_t size);

kv_column kv_block_column(kv_block *block, kv_entry_field field);
void kv_block_unpack(kv_block *block, kv_entry *entries);

static inline int64_t kv_column_at(kv_column column, int index) {
    uint64_t word;
    memcpy(&word, column.bytes + index * column.width, sizeof word);
    return (int64_t)(column.low + (word & column.mask));
}
