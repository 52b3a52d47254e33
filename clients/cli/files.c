#include "clients/cli/files.h"

#include "clients/cli/process.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_TEXT_MIB = 64 };

FILE *kv_open(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file)
        kv_die("cannot open %s: %s", path, strerror(errno));
    return file;
}

void kv_close(FILE *file, const char *path) {
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        kv_die("%s: %s", path, strerror(errno));
}

char *kv_read_file(const char *path, size_t *size) {
    size_t limit = (size_t)MAX_TEXT_MIB << 20;
    FILE *file = kv_open(path, "re");
    char *text = kv_allocate(limit + 1, 1); /* pages that stay untouched cost nothing */
    *size = fread(text, 1, limit + 1, file);
    kv_close(file, path);
    if (*size > limit)
        kv_die("%s is larger than the %d MiB that a JSON file may be", path, MAX_TEXT_MIB);
    return text;
}

long long kv_file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

bool kv_copy_part(const char *path, unsigned long long start, unsigned long long bytes, FILE *out) {
    FILE *file = kv_open(path, "re");
    char block[1 << 16];
    bool more = fseeko(file, (off_t)start, SEEK_SET) == 0;
    while (more && bytes > 0) {
        size_t wanted = bytes < sizeof block ? bytes : sizeof block;
        more = fread(block, 1, wanted, file) == wanted;
        if (more)
            fwrite(block, 1, wanted, out);
        bytes -= wanted;
    }
    kv_close(file, path);
    return more;
}

char *kv_read_tail(const char *path, long bytes) {
    char *text = kv_allocate(bytes + 1, 1);
    FILE *file = fopen(path, "re");
    if (!file)
        return text;
    fseek(file, -bytes, SEEK_END); /* a shorter file stays at its start */
    size_t size = fread(text, 1, bytes, file);
    fclose(file);
    while (size > 0 && strchr(" \r\n", text[size - 1]))
        text[--size] = '\0';
    return text;
}

static void discard_draft(void *context) {
    unlink(((kv_draft *)context)->partial);
}

void kv_draft_start(kv_draft *draft, const char *near) {
    draft->partial = kv_format("%s.partial-XXXXXX", near);
    int descriptor = mkostemp(draft->partial, O_CLOEXEC);
    draft->file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!draft->file)
        kv_die("cannot write %s: %s", near, strerror(errno));
    kv_cleanup_add(discard_draft, draft);
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
}

void kv_draft_commit(kv_draft *draft, const char *path) {
    if (fflush(draft->file) != 0 || fsync(fileno(draft->file)) != 0)
        kv_die("cannot write %s: %s", path, strerror(errno));
    kv_close(draft->file, path);
    if (rename(draft->partial, path) != 0)
        kv_die("cannot write %s: %s", path, strerror(errno));
    kv_cleanup_remove(draft);
    free(draft->partial);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void kv_remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void remove_scratch(void *path) {
    kv_remove_tree(path);
}

const char *kv_scratch_folder(void) {
    static char *folder;
    if (folder)
        return folder;
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *pattern = kv_format("%s/keval-XXXXXX", parent);
    folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!folder)
        kv_die("cannot make a folder in %s: %s", parent, strerror(errno));
    free(pattern);
    kv_cleanup_add(remove_scratch, folder);
    return folder;
}

void kv_make_folders(const char *path) {
    char *copy = kv_duplicate(path);
    const char *parent = dirname(copy);
    if (access(parent, F_OK) != 0 && strcmp(parent, path) != 0)
        kv_make_folders(parent);
    free(copy);
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        kv_die("cannot make the folder %s: %s", path, strerror(errno));
}

char *kv_find_beside(const char *name) {
    char *self = realpath("/proc/self/exe", NULL);
    char *path = self ? kv_format("%s/%s", dirname(self), name) : NULL;
    char *found = path ? realpath(path, NULL) : NULL;
    free(self);
    free(path);
    return found;
}
