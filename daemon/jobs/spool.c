#include "daemon/jobs/spool.h"

#include "daemon/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct kv_spool {
    char *jobs, *scratch;
    uint64_t quota;
    _Atomic uint64_t used;
    pthread_mutex_t sweeping;
    kv_spool_filter *is_evictable;
    void *context;
};

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* Ids begin with the time, so their order is their age. Stops once at most `goal` bytes are used.
 */
static void sweep_down_to(kv_spool *spool, int64_t goal, kv_spool_filter *picks, void *context) {
    pthread_mutex_lock(&spool->sweeping);
    struct dirent **jobs = NULL;
    int count = scandir(spool->jobs, &jobs, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        if ((int64_t)spool->used > goal && picks(context, jobs[i]->d_name)) {
            char *folder = kv_format("%s/%s", spool->jobs, jobs[i]->d_name);
            spool->used -= kv_folder_total(folder, true);
            rmdir(folder);
            free(folder);
        }
        free(jobs[i]);
    }
    free(jobs);
    pthread_mutex_unlock(&spool->sweeping);
}

void kv_spool_sweep(kv_spool *spool, kv_spool_filter *picks, void *context) {
    sweep_down_to(spool, -1, picks, context);
}

static bool count_folder(void *context, const char *job) {
    kv_spool *spool = context;
    char *folder = kv_format("%s/%s", spool->jobs, job);
    spool->used += kv_folder_total(folder, false);
    free(folder);
    return false;
}

kv_spool *kv_spool_open(const char *folder, uint64_t quota, kv_error *error) {
    kv_spool *spool = kv_allocate(1, sizeof *spool);
    spool->jobs = kv_format("%s/jobs", folder);
    spool->scratch = kv_format("%s/scratch", folder);
    spool->quota = quota;
    pthread_mutex_init(&spool->sweeping, NULL);
    if (!kv_folder_create(spool->jobs, error) || !kv_folder_create(spool->scratch, error)) {
        kv_spool_close(spool);
        return NULL;
    }
    kv_folder_total(spool->scratch, true);
    kv_spool_sweep(spool, count_folder, spool);
    return spool;
}

void kv_spool_close(kv_spool *spool) {
    free(spool->jobs);
    free(spool->scratch);
    free(spool);
}

const char *kv_spool_scratch(const kv_spool *spool) {
    return spool->scratch;
}

uint64_t kv_spool_used(const kv_spool *spool) {
    return spool->used;
}

void kv_spool_allow_eviction(kv_spool *spool, kv_spool_filter *is_evictable, void *context) {
    spool->is_evictable = is_evictable;
    spool->context = context;
}

bool kv_spool_could_hold(const kv_spool *spool, uint64_t bytes, kv_error *error) {
    return bytes <= spool->quota ||
           kv_fail(error, KV_TOO_LARGE,
                   "%" PRIu64 " bytes are more than the upload quota of %" PRIu64
                   " (--upload-quota)",
                   bytes, spool->quota);
}

/* Eviction frees a quarter of the quota, so that it isn't needed for every upload. */
static bool grow(kv_scratch *scratch, uint64_t bytes, kv_error *error) {
    kv_spool *spool = scratch->spool;
    if (!scratch->ignores_quota && !kv_spool_could_hold(spool, scratch->size + bytes, error))
        return false;
    if (!scratch->path) {
        scratch->path = kv_format("%s/XXXXXX", spool->scratch);
        scratch->file = mkostemp(scratch->path, O_CLOEXEC);
    }
    if (scratch->file < 0)
        return kv_disk_fail(error, "create a file");
    scratch->size += bytes;
    spool->used += bytes;
    if (scratch->ignores_quota)
        return true;
    if (spool->used > spool->quota && spool->is_evictable)
        sweep_down_to(spool, spool->quota / 4 * 3, spool->is_evictable, spool->context);
    return spool->used <= spool->quota ||
           kv_fail(error, KV_BUSY,
                   "unfinished jobs and kept outputs fill the upload quota of %" PRIu64
                   " bytes (--upload-quota)",
                   spool->quota);
}

bool kv_scratch_append(kv_scratch *scratch, const void *bytes, uint64_t size, kv_error *error) {
    if (!grow(scratch, size, error))
        return false;
    for (uint64_t done = 0; done < size;) {
        ssize_t written = write(scratch->file, (const char *)bytes + done, size - done);
        if (written < 0)
            return kv_disk_fail(error, "write to the disk");
        done += written;
    }
    return true;
}

bool kv_scratch_allocate(kv_scratch *scratch, uint64_t size, kv_error *error) {
    if (!grow(scratch, size, error))
        return false;
    errno = size ? posix_fallocate(scratch->file, 0, size) : 0;
    return errno == 0 || kv_disk_fail(error, "write to the disk");
}

void kv_scratch_discard(kv_scratch *scratch) {
    if (scratch->path && scratch->file >= 0) {
        close(scratch->file);
        unlink(scratch->path);
    }
    free(scratch->path);
    scratch->spool->used -= scratch->size;
    *scratch = (kv_scratch){.spool = scratch->spool};
}

static char *path_of(const kv_spool *spool, kv_file_name name) {
    return kv_format("%s/%s/%s", spool->jobs, name.job, name.name);
}

static bool link_scratch(kv_scratch *scratch, kv_file_name name, bool *existed, kv_error *error) {
    char *path = path_of(scratch->spool, name);
    bool linked = link(scratch->path, path) == 0;
    *existed = !linked && errno == EEXIST;
    if (linked)
        scratch->size = 0; /* the quota now counts the job's file in its place */
    else if (!*existed)
        kv_disk_fail(error, "store a file");
    free(path);
    return linked || *existed;
}

bool kv_spool_publish(kv_scratch *scratch, kv_file_name name, bool *existed, kv_error *error) {
    if (fsync(scratch->file) != 0)
        return kv_disk_fail(error, "write to the disk");
    char *folder = kv_format("%s/%s", scratch->spool->jobs, name.job);
    bool published = kv_folder_create(folder, error) &&
                     link_scratch(scratch, name, existed, error) && kv_folder_flush(folder, error);
    free(folder);
    return published;
}

void kv_spool_withdraw(kv_spool *spool, kv_file_name name) {
    char *path = path_of(spool, name);
    struct stat facts;
    if (stat(path, &facts) == 0 && unlink(path) == 0)
        spool->used -= facts.st_size;
    free(path);
}

bool kv_spool_has(const kv_spool *spool, kv_file_name name) {
    char *path = path_of(spool, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

int kv_spool_read(const kv_spool *spool, kv_file_name name) {
    char *path = path_of(spool, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    return file;
}

typedef struct {
    kv_spool *spool;
    kv_file_visitor *visit;
    void *context;
    kv_error *error;
    bool stopped, failed;
} tour;

static void note_unless_gone(tour *self) {
    if (errno != ENOENT && errno != ENOTDIR)
        self->stopped = self->failed = !kv_disk_fail(self->error, "read a stored file");
}

static void visit_file(tour *self, const char *job, const char *file) {
    kv_file_name name = {.job = job};
    if (strlen(file) >= sizeof name.name) /* so it isn't the daemon's */
        return;
    memcpy(name.name, file, strlen(file));
    int descriptor = kv_spool_read(self->spool, name);
    if (descriptor < 0) {
        note_unless_gone(self);
        return;
    }
    self->stopped = !self->visit(self->context, name, descriptor);
    close(descriptor);
}

/* Without a job, it visits each job's folder. */
static void visit_folder(tour *self, const char *job) {
    char *path = kv_format("%s/%s", self->spool->jobs, job ? job : "");
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0)
        note_unless_gone(self);
    for (int i = 0; i < count; i++) {
        if (!self->stopped && job)
            visit_file(self, job, entries[i]->d_name);
        else if (!self->stopped)
            visit_folder(self, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    free(path);
}

bool kv_spool_visit(kv_spool *spool, kv_file_visitor *visit, void *context, kv_error *error) {
    tour self = {spool, visit, context, .error = error};
    visit_folder(&self, NULL);
    return !self.failed;
}
