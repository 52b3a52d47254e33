/* What jobs and runs have in common while they are live: an id, a row that is written one version
 * at a time, and callers who wait. For the files of daemon/jobs, on the loop thread. */
#pragma once

#include "daemon/jobs/state.h"
#include "daemon/store/records.h"

bool kv_state_is_final(kv_state state);

typedef struct kv_ticket kv_ticket;

/* With neither of these, the news is that the ticket has been saved or has moved on. */
typedef struct {
    const kv_error *error; /* its write failed */
    const char *original;  /* it repeats the request that made this id, and is about to go */
} kv_ticket_news;

/* It may leave the ticket's list when it hears. */
typedef struct kv_observer {
    void (*hear)(struct kv_observer *self, kv_ticket_news news);
    LIST_ENTRY(kv_observer) link;
} kv_observer;

/* What a client has asked of a live ticket. A later one in this list includes those before it. */
typedef enum { KV_NO_WISH, KV_WISH_TO_CLOSE, KV_WISH_TO_CANCEL } kv_wish;

typedef struct {
    kv_noun noun;

    /* Counts it against the limits, or refuses it. */
    bool (*admit)(kv_ticket *ticket, kv_error *error);

    /* Whether it may start before it is stored, so that a quick one is written only once. */
    bool (*may_start_unstored)(const kv_ticket *ticket);
    void (*start)(kv_ticket *ticket);

    /* Fixes what `put` will write, and gives its state. */
    kv_state (*snapshot)(kv_ticket *ticket);

    /* On the store's thread, perhaps twice. Leaves the document in the ticket if it is final. */
    bool (*put)(kv_ticket *ticket, kv_db *db, kv_error *error);

    /* After each write, whose `saving_wish` it grants. A final one is followed by `release`. */
    void (*saved)(kv_ticket *ticket);

    /* Its document now, in no final state. */
    char *(*describe)(kv_ticket *ticket);

    bool (*needs_client)(const kv_ticket *ticket);
    void (*cancel)(kv_ticket *ticket);

    /* About once a second. */
    void (*tend)(kv_ticket *ticket, int64_t now_ms);

    /* Undoes `admit`, if that was reached, and frees it now or once its task has stopped. */
    void (*release)(kv_ticket *ticket);
} kv_ticket_kind;

struct kv_ticket {
    char id[KV_UUID_SIZE]; /* first, as the tree's key */
    const kv_ticket_kind *kind;
    kv_jobs *jobs;
    int64_t created_ms, finished_ms;
    int64_t request_bytes; /* of memory, roughly */
    char *document;        /* the final one */

    char *key, fingerprint[33], key_owner[KV_UUID_SIZE];

    bool started;
    bool stored;   /* in some state */
    bool promised; /* someone counts on it, so a write that fails is tried again */
    int changes, changes_saving, changes_saved;
    bool saving;
    kv_state saving_state, saved_state;
    kv_wish wish, saving_wish;

    LIST_HEAD(, kv_observer) observers;
    TAILQ_ENTRY(kv_ticket) link;
};

/* From any thread: gives it a fresh UUIDv7. */
void kv_ticket_init(kv_ticket *ticket, kv_jobs *jobs, const kv_ticket_kind *kind);

/* For a kind's `release`. */
void kv_ticket_free(kv_ticket *ticket);

void kv_ticket_enlist(kv_ticket *ticket);

/* Takes it off the list and releases it. */
void kv_ticket_retire(kv_ticket *ticket);

/* Enlists one that was read back from the store. */
void kv_ticket_resume(kv_ticket *ticket, const kv_unfinished *record);

void kv_ticket_announce(kv_ticket *ticket, kv_ticket_news news);

/* NULL unless it is live. */
kv_ticket *kv_ticket_find(kv_jobs *jobs, kv_noun noun, const char *id);

/* Has its row written, after any write in progress. It starts after the first, if not before. */
void kv_ticket_save(kv_ticket *ticket);

/* Saves it, and grants the wish only once that has worked, so that an error changes nothing. */
void kv_ticket_ask(kv_ticket *ticket, kv_wish wish);

/* Tries a failed write again. */
void kv_ticket_retry(kv_ticket *ticket);

/* From any thread: below 2^53, so that it survives a JavaScript number. */
uint64_t kv_fresh_seed(void);
