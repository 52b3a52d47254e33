#include "daemon/jobs/crash_notes.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/jobs/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CAPACITY = 4096, ID_LENGTH = 36 };

/* One neither running nor suspected is free. */
typedef struct {
    char id[ID_LENGTH];
    kv_suspicion suspicion;
    uint8_t running, recalled;
} entry;

/* The file, which is mapped so that a note costs no system call. */
typedef struct {
    volatile uint8_t faulted;
    entry entries[CAPACITY];
} notes_file;

struct kv_crash_notes {
    pthread_mutex_t lock;
    kv_mapping mapping;
    entry *entries, *suspects_end;
};

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static notes_file *open_file;

static void on_fault(int number) {
    sigaction(number, &earlier_actions[number], NULL);
    open_file->faulted = true;
    raise(number);
}

static void blame_those_running(kv_crash_notes *notes, bool faulted) {
    entry *end = notes->entries + CAPACITY;
    int running = 0;
    for (entry *each = notes->entries; each < end; each++)
        running += each->running != 0;
    for (entry *each = notes->entries; each < end; each++) {
        if (!each->running && !each->suspicion.crashes)
            continue;
        if (each->running && each->suspicion.crashes < UINT8_MAX) {
            each->suspicion.crashes++;
            each->suspicion.crashes_alone += running == 1;
            each->suspicion.faults_alone += running == 1 && faulted;
        }
        each->running = each->recalled = false;
        notes->suspects_end = each + 1;
    }
}

/* Lost notes only delay the blame, so a full disk doesn't keep the daemon from serving reads. */
static bool map_notes(kv_mapping *mapping, const char *path, kv_error *error) {
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return kv_fail(error, KV_UNAVAILABLE, "can't open %s: %s", path, strerror(errno));
    int failure = posix_fallocate(file, 0, sizeof(notes_file));
    if (failure)
        kv_log("can't note which jobs are running: %s", strerror(failure));
    bool mapped = failure ? kv_mapping_allocate(mapping, sizeof(notes_file), error)
                          : kv_mapping_open(mapping, file, true, error);
    close(file);
    return mapped;
}

kv_crash_notes *kv_crash_notes_open(const char *path, kv_error *error) {
    kv_mapping mapping = {0};
    if (!map_notes(&mapping, path, error))
        return NULL;
    kv_crash_notes *notes = kv_allocate(1, sizeof *notes);
    pthread_mutex_init(&notes->lock, NULL);
    notes->mapping = mapping;
    open_file = kv_required(mapping.bytes);
    notes->entries = notes->suspects_end = open_file->entries;
    blame_those_running(notes, open_file->faulted);
    open_file->faulted = false;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = on_fault},
                  &earlier_actions[faults[i]]);
    return notes;
}

void kv_crash_notes_close(kv_crash_notes *notes) {
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &earlier_actions[faults[i]], NULL);
    kv_mapping_close(&notes->mapping);
    free(notes);
}

static entry *find_suspect(kv_crash_notes *notes, const char *id) {
    for (entry *each = notes->entries; each < notes->suspects_end; each++)
        if (each->suspicion.crashes && memcmp(each->id, id, ID_LENGTH) == 0)
            return each;
    return NULL;
}

kv_suspicion kv_crash_notes_recall(kv_crash_notes *notes, const char *id) {
    entry *suspect = find_suspect(notes, id);
    if (!suspect)
        return (kv_suspicion){0};
    suspect->recalled = true;
    return suspect->suspicion;
}

void kv_crash_notes_forget_others(kv_crash_notes *notes) {
    for (entry *each = notes->entries; each < notes->suspects_end; each++)
        if (!each->recalled)
            *each = (entry){0};
}

/* Far fewer jobs than CAPACITY can run at once; were it full of suspects, the last would go. */
static entry *find_free(kv_crash_notes *notes) {
    entry *each = notes->entries;
    while (each < notes->entries + CAPACITY - 1 && (each->running || each->suspicion.crashes))
        each++;
    return each;
}

int kv_crash_notes_enter(kv_crash_notes *notes, const char *id) {
    pthread_mutex_lock(&notes->lock);
    entry *chosen = find_suspect(notes, id);
    chosen = chosen ? chosen : find_free(notes);
    memcpy(chosen->id, id, ID_LENGTH);
    chosen->running = true;
    pthread_mutex_unlock(&notes->lock);
    return chosen - notes->entries;
}

void kv_crash_notes_leave(kv_crash_notes *notes, int slot) {
    pthread_mutex_lock(&notes->lock);
    notes->entries[slot].running = false;
    pthread_mutex_unlock(&notes->lock);
}
