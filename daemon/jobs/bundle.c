#include "daemon/jobs/bundle.h"

#include "daemon/base/memory.h"
#include "daemon/jobs/disk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t kv_part_room(uint64_t size) {
    return KV_PART_HEADER + roundup(size, KV_PART_HEADER);
}

void kv_part_write_header(char *header, const char *name, uint64_t size) {
    int length = snprintf(header, KV_PART_HEADER, "%.39s %" PRIu64, name, size);
    memset(header + length, ' ', KV_PART_HEADER - length);
    header[KV_PART_HEADER - 1] = '\n';
}

/* `header` ends with a NUL. */
static bool parse_header(const char *header, kv_part *part) {
    enum { MOST_DIGITS = 18 };
    size_t length = strspn(header, "abcdefghijklmnopqrstuvwxyz0123456789/_-");
    if (!length || length >= sizeof part->name || header[length] != ' ')
        return false;
    const char *size = header + length + 1, *end = size + strspn(size, "0123456789");
    memcpy(part->name, header, length);
    part->size = strtoull(size, NULL, 10);
    return end > size && end - size <= MOST_DIGITS &&
           end + strspn(end, " ") == header + KV_PART_HEADER - 1 &&
           header[KV_PART_HEADER - 1] == '\n';
}

static bool read_part(int file, uint64_t start, uint64_t file_size, kv_part *part,
                      kv_error *error) {
    char header[KV_PART_HEADER + 1] = "";
    if (pread(file, header, KV_PART_HEADER, (off_t)start) < 0)
        return kv_disk_fail(error, "read a stored file");
    if (!parse_header(header, part))
        return kv_invalid(error, "",
                          "the bundle has no header at byte %" PRIu64 ": that is a name, a space "
                          "and a size, and then spaces and a newline to make %d bytes",
                          start, KV_PART_HEADER);
    part->offset = start + KV_PART_HEADER;
    return kv_part_room(part->size) <= file_size - start ||
           kv_invalid(error, "",
                      "the bundle ends within %s, which has %" PRIu64
                      " bytes and padding to a multiple of %d",
                      part->name, part->size, KV_PART_HEADER);
}

bool kv_parts_read(kv_parts *parts, int file, int bundle, kv_error *error) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return kv_disk_fail(error, "read a stored file");
    size_t count = parts->count, room = count;
    for (uint64_t start = 0; start < (uint64_t)facts.st_size; count++) {
        kv_part part = {.bundle = bundle};
        if (count - parts->count == KV_MOST_PARTS)
            return kv_invalid(error, "", "a bundle has at most %d parts", KV_MOST_PARTS);
        if (!read_part(file, start, facts.st_size, &part, error))
            return false;
        if (count == room) {
            room = 2 * room + 16;
            parts->at = kv_reallocate(parts->at, room, sizeof part);
        }
        parts->at[count] = part;
        start += kv_part_room(part.size);
    }
    parts->count = count;
    return true;
}

bool kv_part_rename(kv_part *part, int file, const char *name, kv_error *error) {
    char header[KV_PART_HEADER];
    snprintf(part->name, sizeof part->name, "%s", name);
    kv_part_write_header(header, name, part->size);
    return pwrite(file, header, sizeof header, (off_t)(part->offset - sizeof header)) ==
               sizeof header ||
           kv_disk_fail(error, "write to the disk");
}

/* A part begins with its name. */
static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

void kv_parts_sort(kv_parts *parts) {
    if (parts->count)
        qsort(parts->at, parts->count, sizeof *parts->at, compare_names);
}

const kv_part *kv_parts_find(const kv_parts *parts, const char *name) {
    return parts->count ? bsearch(name, parts->at, parts->count, sizeof *parts->at, compare_names)
                        : NULL;
}
