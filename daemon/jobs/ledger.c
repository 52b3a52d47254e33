#include "daemon/jobs/ledger.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CAPACITY = 4096, ID_LENGTH = 36 };

/* The file is a byte that tells of a fault, then these. One neither running nor suspected is free.
 */
typedef struct {
    char id[ID_LENGTH];
    kv_suspicion suspicion;
    uint8_t running, recalled;
} entry;

struct kv_ledger {
    pthread_mutex_t lock;
    int file, count;
    atomic_flag complained;
    entry entries[CAPACITY];
};

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static int fault_file;

static bool note_fault(int file, uint8_t faulted) {
    return pwrite(file, &faulted, 1, 0) == 1;
}

static void on_fault(int number) {
    note_fault(fault_file, true);
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

/* A lost note only delays the blame, so a failure stops no job. */
static void note(kv_ledger *ledger, int place, const entry *value) {
    if (pwrite(ledger->file, value, sizeof *value, 1 + place * (off_t)sizeof *value) < 0 &&
        !atomic_flag_test_and_set(&ledger->complained))
        kv_log("can't note which jobs are running: %s", strerror(errno));
}

static void blame_those_running(kv_ledger *ledger, bool faulted) {
    entry *end = ledger->entries + ledger->count;
    int running = 0;
    for (entry *each = ledger->entries; each < end; each++)
        running += each->running != 0;
    for (entry *each = ledger->entries; each < end; each++) {
        if (each->running && each->suspicion.crashes < UINT8_MAX) {
            each->suspicion.crashes++;
            each->suspicion.crashes_alone += running == 1;
            each->suspicion.faults_alone += running == 1 && faulted;
        }
        each->running = each->recalled = false;
    }
}

kv_ledger *kv_ledger_open(const char *path, kv_error *error) {
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) {
        kv_fail(error, KV_UNAVAILABLE, "can't open %s: %s", path, strerror(errno));
        return NULL;
    }
    kv_ledger *ledger = kv_allocate(1, sizeof *ledger);
    pthread_mutex_init(&ledger->lock, NULL);
    ledger->file = fault_file = file;
    uint8_t fault = false;
    bool faulted = read(file, &fault, 1) == 1 && fault;
    ssize_t size = read(file, ledger->entries, sizeof ledger->entries);
    ledger->count = size > 0 ? size / (ssize_t)sizeof(entry) : 0;
    blame_those_running(ledger, faulted);
    note_fault(file, false);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = on_fault},
                  &earlier_actions[faults[i]]);
    return ledger;
}

void kv_ledger_close(kv_ledger *ledger) {
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &earlier_actions[faults[i]], NULL);
    close(ledger->file);
    free(ledger);
}

static entry *find_suspect(kv_ledger *ledger, const char *id) {
    for (entry *each = ledger->entries; each < ledger->entries + ledger->count; each++)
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
    for (int place = 0; place < ledger->count; place++) {
        if (!ledger->entries[place].recalled)
            ledger->entries[place] = (entry){0};
        note(ledger, place, &ledger->entries[place]);
    }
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
    entry copy = *chosen;
    pthread_mutex_unlock(&ledger->lock);
    int place = chosen - ledger->entries;
    note(ledger, place, &copy);
    return place;
}

void kv_ledger_leave(kv_ledger *ledger, int place) {
    entry copy = ledger->entries[place];
    copy.running = false;
    note(ledger, place, &copy);
    pthread_mutex_lock(&ledger->lock);
    ledger->entries[place].running = false;
    pthread_mutex_unlock(&ledger->lock);
}
