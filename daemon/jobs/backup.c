#include "daemon/jobs/backup.h"

#include "daemon/base/memory.h"
#include "daemon/store/backup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A backup that filled the disk would make the daemon refuse work meanwhile. */
static bool has_room(kv_store *store, const kv_spool *spool, bool with_files, kv_error *error) {
    struct stat database;
    struct statvfs disk;
    if (stat(kv_store_path(store), &database) != 0 || statvfs(kv_spool_scratch(spool), &disk) != 0)
        return kv_disk_fail(error, "measure the database and its disk");
    uint64_t needed = database.st_size + (with_files ? kv_spool_used(spool) : 0);
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    return needed < available ||
           kv_fail(error, KV_UNAVAILABLE, "it needs %" PRIu64 " bytes, and %" PRIu64 " are free",
                   needed, available);
}

static bool add_file(void *backup, kv_file_name name, int descriptor) {
    return kv_backup_add_file(backup, name.job, name.name, descriptor);
}

/* A job's files are stored before its row counts on them, so they are copied after the rows. */
static bool fill(const char *path, kv_store *store, kv_spool *spool, bool with_files,
                 kv_error *error) {
    kv_backup *backup = kv_backup_start(store, path);
    bool listed = !with_files || kv_spool_visit(spool, add_file, backup, error);
    return kv_backup_finish(backup, error) && listed;
}

int kv_backup_make(kv_store *store, kv_spool *spool, bool with_files, kv_error *error) {
    char *path = kv_format("%s/backup-XXXXXX", kv_spool_scratch(spool));
    int descriptor = mkostemp(path, O_CLOEXEC);
    bool made = (descriptor >= 0 || kv_disk_fail(error, "create a file")) &&
                has_room(store, spool, with_files, error) &&
                fill(path, store, spool, with_files, error);
    if (descriptor >= 0)
        unlink(path);
    free(path);
    if (made)
        return descriptor;
    if (descriptor >= 0)
        close(descriptor);
    kv_fail(error, error->kind,
            "can't make the backup on the daemon's disk: %s; a backup without tensors needs less "
            "room, and /v1/export none",
            error->detail);
    return -1;
}

static bool is_plain_name(const char *name, size_t room) {
    return *name && *name != '.' && !strchr(name, '/') && strlen(name) < room;
}

static bool restore_piece(void *context, const kv_file_piece *piece, kv_error *error) {
    kv_scratch *scratch = context;
    kv_file_name name = {.job = piece->job};
    if (!is_plain_name(piece->job, FILENAME_MAX) || !is_plain_name(piece->name, sizeof name.name))
        return kv_fail(error, KV_UNAVAILABLE, "it is damaged, and names the file %.64s/%.64s",
                       piece->job, piece->name);
    snprintf(name.name, sizeof name.name, "%s", piece->name);
    scratch->ignores_quota = true;
    bool stored = kv_scratch_append(scratch, piece->bytes, piece->size, error) &&
                  (!piece->is_last || kv_spool_publish(scratch, name, &(bool){0}, error));
    if (piece->is_last)
        kv_scratch_discard(scratch);
    return stored;
}

bool kv_backup_restore(kv_store *store, kv_spool *spool, kv_error *error) {
    kv_scratch scratch = {.spool = spool};
    bool restored = kv_backup_unpack(store, restore_piece, &scratch, error);
    kv_scratch_discard(&scratch);
    return restored ||
           kv_fail(error, KV_UNAVAILABLE, "can't unpack the tensors of the backup %s: %s",
                   kv_store_path(store), error->detail);
}
