/* Which jobs are running, noted in a file so that the next start can tell which a crash met. The
 * notes need no flush: the page cache outlives the process, and a power cut is no job's doing. */
#pragma once

#include "daemon/base/error.h"

#include <stdint.h>

typedef struct kv_ledger kv_ledger;

typedef struct {
    uint8_t crashes;       /* of the daemon, while the job was running */
    uint8_t crashes_alone; /* those when no other job was */
    uint8_t faults_alone;  /* those of these that were the daemon's own signal, not a kill */
} kv_suspicion;

/* A process has one at a time. It notes SIGSEGV and the like, then passes them on. */
kv_ledger *kv_ledger_open(const char *path, kv_error *error);
void kv_ledger_close(kv_ledger *ledger);

/* At start-up: ask about each unfinished job, then forget the rest. */
kv_suspicion kv_ledger_recall(kv_ledger *ledger, const char *id);
void kv_ledger_forget_others(kv_ledger *ledger);

/* Around a job, from any thread. */
int kv_ledger_enter(kv_ledger *ledger, const char *id);
void kv_ledger_leave(kv_ledger *ledger, int place);
