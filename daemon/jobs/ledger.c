#include "daemon/jobs/ledger.h"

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
} notes;

struct kv_ledger {
    pthread_mutex_t lock;
    kv_mapping mapping;
    entry *entries, *suspects_end;
};

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static notes *open_notes;

static void on_fault(int number) {
    sigaction(number, &earlier_actions[number], NULL);
    open_notes->faulted = true;
    raise(number);
}

static void blame_those_running(kv_ledger *ledger, bool faulted) {
    entry *end = ledger->entries + CAPACITY;
    int running = 0;
    for (entry *each = ledger->entries; each < end; each++)
        running += each->running != 0;
    for (entry *each = ledger->entries; each < end; each++) {
        if (!each->running && !each->suspicion.crashes)
            continue;
        if (each->running && each->suspicion.crashes < UINT8_MAX) {
            each->suspicion.crashes++;
            each->suspicion.crashes_alone += running == 1;
            each->suspicion.faults_alone += running == 1 && faulted;
        }
        each->running = each->recalled = false;
        ledger->suspects_end = each + 1;
    }
}

/* Lost notes only delay the blame, so a full disk doesn't keep the daemon from serving reads. */
static bool map_notes(kv_mapping *mapping, const char *path, kv_error *error) {
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return kv_fail(error, KV_UNAVAILABLE, "can't open %s: %s", path, strerror(errno));
    int failure = posix_fallocate(file, 0, sizeof(notes));
    if (failure)
        kv_log("can't note which jobs are running: %s", strerror(failure));
    bool mapped = failure ? kv_mapping_allocate(mapping, sizeof(notes), error)
                          : kv_mapping_open(mapping, file, true, error);
    close(file);
    return mapped;
}

kv_ledger *kv_ledger_open(const char *path, kv_error *error) {
    kv_mapping mapping = {0};
    if (!map_notes(&mapping, path, error))
        return NULL;
    kv_ledger *ledger = kv_allocate(1, sizeof *ledger);
    pthread_mutex_init(&ledger->lock, NULL);
    ledger->mapping = mapping;
    open_notes = kv_required(mapping.bytes);
    ledger->entries = ledger->suspects_end = open_notes->entries;
    blame_those_running(ledger, open_notes->faulted);
    open_notes->faulted = false;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = on_fault},
                  &earlier_actions[faults[i]]);
    return ledger;
}

void kv_ledger_close(kv_ledger *ledger) {
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &earlier_actions[faults[i]], NULL);
    kv_mapping_close(&ledger->mapping);
    free(ledger);
}

static entry *find_suspect(kv_ledger *ledger, const char *id) {
    for (entry *each = ledger->entries; each < ledger->suspects_end; each++)
        if (each->suspicion.crashes && memcmp(each->id, id, ID_LENGTH) == 0)
            return each;
    return NULL;
}

kv_suspicion kv_ledger_recall(kv_ledger *ledger, const char *id) {
    entry *suspect = find_suspect(ledger, id);
    if (!suspect)
        return (kv_suspicion){0};
    suspect->recalled = true;
    return suspect->suspicion;
}

void kv_ledger_forget_others(kv_ledger *ledger) {
    for (entry *each = ledger->entries; each < ledger->suspects_end; each++)
        if (!each->recalled)
            *each = (entry){0};
}

/* Far fewer jobs than CAPACITY can run at once; were it full of suspects, the last would go. */
static entry *find_free(kv_ledger *ledger) {
    entry *each = ledger->entries;
    while (each < ledger->entries + CAPACITY - 1 && (each->running || each->suspicion.crashes))
        each++;
    return each;
}

int kv_ledger_enter(kv_ledger *ledger, const char *id) {
    pthread_mutex_lock(&ledger->lock);
    entry *chosen = find_suspect(ledger, id);
    chosen = chosen ? chosen : find_free(ledger);
    memcpy(chosen->id, id, ID_LENGTH);
    chosen->running = true;
    pthread_mutex_unlock(&ledger->lock);
    return chosen - ledger->entries;
}

void kv_ledger_leave(kv_ledger *ledger, int place) {
    pthread_mutex_lock(&ledger->lock);
    ledger->entries[place].running = false;
    pthread_mutex_unlock(&ledger->lock);
}
