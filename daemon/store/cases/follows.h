/* What sets a case's failures apart from its passes: their hosts, or some of their labels. */
#pragma once

#include "daemon/store/cases/standings.h"

typedef struct {
    /* Whether that accounts for every one of the latest verdicts, so that none is a flake. */
    bool hosts_explain, labels_explain;
    char *json; /* the API's `follows`, or NULL; free it */
} kv_follows;

/* Goes by the latest observations, and by the standings that stand or are current. */
kv_follows kv_follows_of(kv_db *db, int64_t seq, const kv_recent *recent,
                         const kv_standings *standings);
