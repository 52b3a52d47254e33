/* How a case stands on each host that has failed it lately: the table `standings`. A host whose
 * last verdict is a failure always has a row, and one that has passed ten times since has none. */
#pragma once

#include "daemon/store/cases/flakiness.h"

/* Signs of flakiness are sought in a host's last 30 days. They stop counting 14 days after its last
 * failure, by the case's last job, as the host may never run the case again. */
enum { KV_EVIDENCE_DAYS = 30, KV_CURRENT_DAYS = 14 };

typedef struct {
    kv_case_status stored_status;
    kv_observation failure;   /* the host's latest */
    kv_observation first_bad; /* where the failures that lead up to it began */
    int streak;               /* of failures, up to KV_RECENT; 0 if the host has passed since */
    kv_flakiness signs;

    /* What the case's other hosts make of it. */
    bool stands;           /* no pass has cleared the failure */
    bool is_current;       /* it is recent enough to be a sign of flakiness */
    kv_case_status status; /* KV_PASSING if the host's failures no longer count */
} kv_standing;

/* The latest failure comes first. Free the items. */
typedef struct {
    kv_standing *items;
    int count;
} kv_standings;

/* Works out anew the rows that the news can have changed. False if the case has never failed. */
bool kv_standings_update(kv_db *db, const kv_case_news *news);

/* The same for all of the case's rows. */
bool kv_standings_rebuild(kv_db *db, int64_t seq);

/* Sets all but `status`. `last` is the case's last observation. */
kv_standings kv_standings_load(kv_db *db, int64_t seq, const kv_observation *last);

bool kv_any_stands(const kv_standings *standings);

void kv_standings_save_statuses(kv_db *db, int64_t seq, const kv_standings *standings);
