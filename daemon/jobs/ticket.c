#include "daemon/jobs/ticket.h"

#include "daemon/base/clock.h"
#include "daemon/base/entropy.h"
#include "daemon/base/memory.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool kv_state_is_final(kv_state state) {
    return state == KV_DONE || state == KV_CANCELLED;
}

uint64_t kv_fresh_seed(void) {
    return kv_entropy() >> 11;
}

/* History orders the jobs of one millisecond by their ids, so these count within it. */
static unsigned place_in_millisecond(int64_t ms) {
    static _Thread_local int64_t last_ms;
    static _Thread_local unsigned place;
    place = ms == last_ms ? place + 1 : 0;
    last_ms = ms;
    return place & 0xfff;
}

void kv_ticket_init(kv_ticket *ticket, kv_jobs *jobs, const kv_ticket_kind *kind) {
    ticket->jobs = jobs;
    ticket->kind = kind;
    ticket->created_ms = kv_now_ms();
    uint64_t noise = kv_entropy();
    snprintf(ticket->id, sizeof ticket->id, "%08" PRIx32 "-%04x-7%03x-%04x-%012" PRIx64,
             (uint32_t)(ticket->created_ms >> 16), (uint16_t)ticket->created_ms,
             place_in_millisecond(ticket->created_ms), (unsigned)(0x8000 | noise >> 50),
             kv_entropy() >> 16);
}

void kv_ticket_free(kv_ticket *ticket) {
    free(ticket->document);
    free(ticket->key);
    free(ticket);
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(a, b);
}

void kv_ticket_enlist(kv_ticket *ticket) {
    kv_jobs *jobs = ticket->jobs;
    kv_required(tsearch(ticket, &jobs->tickets_by_id, compare_ids));
    TAILQ_INSERT_TAIL(&jobs->tickets, ticket, link);
    jobs->queued_bytes[ticket->kind->noun] += ticket->request_bytes;
}

void kv_ticket_retire(kv_ticket *ticket) {
    kv_jobs *jobs = ticket->jobs;
    tdelete(ticket, &jobs->tickets_by_id, compare_ids);
    TAILQ_REMOVE(&jobs->tickets, ticket, link);
    jobs->queued_bytes[ticket->kind->noun] -= ticket->request_bytes;
    ticket->kind->release(ticket);
}

void kv_ticket_resume(kv_ticket *ticket, const kv_unfinished *record) {
    snprintf(ticket->id, sizeof ticket->id, "%s", record->id);
    ticket->created_ms = record->created_ms;
    ticket->started = ticket->stored = ticket->promised = true;
    while (ticket->saved_state < KV_OPEN &&
           strcmp(kv_state_names[ticket->saved_state], record->state) != 0)
        ticket->saved_state++;
    kv_ticket_enlist(ticket);
}

kv_ticket *kv_ticket_find(kv_jobs *jobs, kv_noun noun, const char *id) {
    kv_ticket **found = tfind(id, &jobs->tickets_by_id, compare_ids);
    return found && (*found)->kind->noun == noun ? *found : NULL;
}

void kv_ticket_announce(kv_ticket *ticket, kv_ticket_news news) {
    for (kv_observer *each = LIST_FIRST(&ticket->observers), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        each->hear(each, news);
    }
}

static bool is_repeat(const kv_ticket *ticket) {
    return ticket->key && strcmp(ticket->key_owner, ticket->id) != 0;
}

static bool write_row(kv_db *db, void *context, kv_error *error) {
    kv_ticket *ticket = context;
    if (ticket->key && !ticket->stored &&
        !kv_db_claim_key(db, ticket->key, ticket->fingerprint, ticket->id, ticket->key_owner,
                         error))
        return false;
    return is_repeat(ticket) || ticket->kind->put(ticket, db, error);
}

static void advance(kv_ticket *ticket) {
    ticket->stored = ticket->promised = true;
    ticket->changes_saved = ticket->changes_saving;
    ticket->saved_state = ticket->saving_state;
    ticket->kind->saved(ticket);
    if (kv_state_is_final(ticket->saved_state)) {
        kv_ticket_announce(ticket, (kv_ticket_news){0});
        kv_ticket_retire(ticket);
        return;
    }
    if (!ticket->started) {
        ticket->started = true;
        ticket->kind->start(ticket);
    }
    kv_ticket_announce(ticket, (kv_ticket_news){0});
    kv_ticket_retry(ticket);
}

static void row_written(void *context, const kv_error *error) {
    kv_ticket *ticket = context;
    ticket->saving = false;
    if (error) {
        ticket->wish = KV_NO_WISH; /* its caller is refused too */
        kv_ticket_announce(ticket, (kv_ticket_news){.error = error});
        if (!ticket->promised)
            kv_ticket_retire(ticket);
    } else if (is_repeat(ticket)) {
        kv_ticket_announce(ticket, (kv_ticket_news){.original = ticket->key_owner});
        kv_ticket_retire(ticket);
    } else {
        advance(ticket);
    }
}

void kv_ticket_retry(kv_ticket *ticket) {
    if (ticket->saving || ticket->changes == ticket->changes_saved)
        return;
    ticket->saving = true;
    ticket->changes_saving = ticket->changes;
    ticket->saving_wish = ticket->wish;
    ticket->wish = KV_NO_WISH;
    ticket->saving_state = ticket->kind->snapshot(ticket);
    kv_store_write(ticket->jobs->settings.store, write_row, row_written, ticket);
}

void kv_ticket_save(kv_ticket *ticket) {
    ticket->changes++;
    kv_ticket_retry(ticket);
}

void kv_ticket_ask(kv_ticket *ticket, kv_wish wish) {
    ticket->wish = MAX(ticket->wish, wish);
    kv_ticket_save(ticket);
}
