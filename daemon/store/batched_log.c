#include "daemon/store/batched_log.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>
#include <uv.h>

enum { BATCH_BYTES = 120 << 10 }; /* the usual file system takes less than 128 KiB at once */

/* It follows the usual file's own fields. */
typedef struct {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *usual;
    char *bytes;
    int size;
    sqlite3_int64 offset;
} batch;

static sqlite3_vfs *usual_vfs;

static batch *batch_of(sqlite3_file *file) {
    return (batch *)((char *)file + usual_vfs->szOsFile);
}

static int flush(sqlite3_file *file) {
    batch *self = batch_of(file);
    int size = self->size;
    self->size = 0;
    return size ? self->usual->xWrite(file, self->bytes, size, self->offset) : SQLITE_OK;
}

static int write_log(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    batch *self = batch_of(file);
    bool joins = offset == self->offset + self->size && self->size + size <= BATCH_BYTES;
    int code = joins ? SQLITE_OK : flush(file);
    if (code != SQLITE_OK || size > BATCH_BYTES)
        return code != SQLITE_OK ? code : self->usual->xWrite(file, bytes, size, offset);
    self->offset = offset - self->size;
    memcpy(self->bytes + self->size, bytes, size);
    self->size += size;
    return SQLITE_OK;
}

static int read_log(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset) {
    int code = flush(file);
    return code != SQLITE_OK ? code : batch_of(file)->usual->xRead(file, bytes, size, offset);
}

static int sync_log(sqlite3_file *file, int flags) {
    int code = flush(file);
    return code != SQLITE_OK ? code : batch_of(file)->usual->xSync(file, flags);
}

static int truncate_log(sqlite3_file *file, sqlite3_int64 size) {
    int code = flush(file);
    return code != SQLITE_OK ? code : batch_of(file)->usual->xTruncate(file, size);
}

static int measure_log(sqlite3_file *file, sqlite3_int64 *size) {
    int code = flush(file);
    return code != SQLITE_OK ? code : batch_of(file)->usual->xFileSize(file, size);
}

/* What is still unwritten was rolled back. */
static int close_log(sqlite3_file *file) {
    sqlite3_free(batch_of(file)->bytes);
    return batch_of(file)->usual->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out) {
    (void)vfs;
    int code = usual_vfs->xOpen(usual_vfs, name, file, flags, out);
    if (code != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return code;
    batch *self = batch_of(file);
    *self = (batch){*file->pMethods, file->pMethods, .bytes = sqlite3_malloc(BATCH_BYTES)};
    self->methods.xWrite = write_log;
    self->methods.xRead = read_log;
    self->methods.xSync = sync_log;
    self->methods.xTruncate = truncate_log;
    self->methods.xFileSize = measure_log;
    self->methods.xClose = close_log;
    file->pMethods = &self->methods;
    return self->bytes ? SQLITE_OK : SQLITE_NOMEM;
}

static void register_vfs(void) {
    static sqlite3_vfs vfs;
    usual_vfs = sqlite3_vfs_find(NULL);
    vfs = *usual_vfs;
    vfs.zName = "batched-log";
    vfs.szOsFile += sizeof(batch);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, 0);
}

const char *kv_batched_log_vfs(void) {
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, register_vfs);
    return "batched-log";
}
