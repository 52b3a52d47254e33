#include "daemon/jobs/disk.h"

#include "daemon/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

bool kv_disk_fail(kv_error *error, const char *action) {
    return kv_fail(error, KV_UNAVAILABLE, "can't %s: %s", action, strerror(errno));
}

bool kv_folder_flush(const char *path, kv_error *error) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool flushed = (folder >= 0 && fsync(folder) == 0) || kv_disk_fail(error, "flush a folder");
    if (folder >= 0)
        close(folder);
    return flushed;
}

bool kv_folder_create(const char *path, kv_error *error) {
    if (access(path, F_OK) == 0)
        return true;
    char *copy = kv_duplicate(path);
    const char *parent = dirname(copy);
    bool created = strcmp(parent, path) == 0 || kv_folder_create(parent, error);
    if (created && mkdir(path, 0700) != 0 && errno != EEXIST)
        created = kv_fail(error, KV_UNAVAILABLE, "can't create %s: %s", path, strerror(errno));
    created = created && kv_folder_flush(parent, error);
    free(copy);
    return created;
}

uint64_t kv_folder_total(const char *path, bool remove) {
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint64_t total = 0;
    struct stat facts;
    for (struct dirent *each; (each = readdir(folder));)
        if (fstatat(dirfd(folder), each->d_name, &facts, 0) == 0 && S_ISREG(facts.st_mode) &&
            (!remove || unlinkat(dirfd(folder), each->d_name, 0) == 0))
            total += facts.st_size;
    closedir(folder);
    return total;
}

bool kv_whole_file(int file, kv_file_range *range, kv_error *error) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return kv_disk_fail(error, "read a stored file");
    *range = (kv_file_range){file, 0, facts.st_size};
    return true;
}

static uint64_t into_page(uint64_t position) {
    return position % (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool map(kv_mapping *mapping, kv_file_range range, int protection, int flags,
                kv_error *error) {
    uint64_t lead = into_page(range.offset), length = lead + MAX(range.size, 1);
    char *pages = mmap(NULL, length, protection, flags, range.file, (off_t)(range.offset - lead));
    if (pages == MAP_FAILED)
        return kv_disk_fail(error, "map memory");
    madvise(pages, length, MADV_DONTFORK);
    *mapping = (kv_mapping){pages + lead, range.size};
    return true;
}

bool kv_mapping_open(kv_mapping *mapping, int file, bool writable, kv_error *error) {
    kv_file_range range = {0};
    int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
    return kv_whole_file(file, &range, error) && map(mapping, range, protection, MAP_SHARED, error);
}

bool kv_mapping_of_range(kv_mapping *mapping, kv_file_range range, kv_error *error) {
    return map(mapping, range, PROT_READ, MAP_SHARED, error);
}

bool kv_mapping_allocate(kv_mapping *mapping, uint64_t size, kv_error *error) {
    return map(mapping, (kv_file_range){-1, 0, size}, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS, error);
}

void kv_mapping_close(kv_mapping *mapping) {
    uint64_t lead = into_page((uintptr_t)mapping->bytes);
    if (mapping->bytes)
        munmap((char *)mapping->bytes - lead, lead + MAX(mapping->size, 1));
    *mapping = (kv_mapping){0};
}
