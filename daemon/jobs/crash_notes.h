/* Which jobs are running, noted in a file so that the next start can tell which a crash met. The
 * notes need no flush: the page cache outlives the process, and a power cut is no job's doing. */
#pragma once

#include "daemon/base/error.h"

#include <stdint.h>

typedef struct kv_crash_notes kv_crash_notes;

typedef struct {
    uint8_t crashes;       /* of the daemon, while the job was running */
    uint8_t crashes_alone; /* those when no other job was */
    uint8_t faults_alone;  /* those of these that were the daemon's own signal, not a kill */
} kv_suspicion;

/* A process has one at a time. It notes SIGSEGV and the like, then passes them on. */
kv_crash_notes *kv_crash_notes_open(const char *path, kv_error *error);
void kv_crash_notes_close(kv_crash_notes *notes);

/* At start-up: ask about each unfinished job, then forget the rest. */
kv_suspicion kv_crash_notes_recall(kv_crash_notes *notes, const char *id);
void kv_crash_notes_forget_others(kv_crash_notes *notes);

/* Around a job, from any thread. */
int kv_crash_notes_enter(kv_crash_notes *notes, const char *id);
void kv_crash_notes_leave(kv_crash_notes *notes, int slot);
