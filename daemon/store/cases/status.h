/* A case's status, from how it stands on each host. */
#pragma once

#include "daemon/store/cases/follows.h"

/* Also sets each standing's status, of which at least one counts unless the case passes. */
kv_case_status kv_status_of(kv_db *db, int64_t seq, const kv_recent *recent,
                            const kv_follows *follows, kv_standings *standings);
