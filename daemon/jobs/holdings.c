#include "daemon/jobs/holdings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static kv_file_name bundle_name(const kv_holdings *self, int number) {
    kv_file_name file = {.job = self->job};
    snprintf(file.name, sizeof file.name, "bundle%d", number);
    return file;
}

kv_file_name kv_holdings_next_bundle(const kv_holdings *self) {
    return bundle_name(self, self->bundles);
}

static bool read_next_bundle(kv_holdings *self, kv_error *error) {
    int file = kv_spool_read(self->spool, kv_holdings_next_bundle(self));
    if (file < 0)
        return errno == ENOENT ? kv_fail(error, KV_NOT_FOUND, "there are no more bundles")
                               : kv_disk_fail(error, "read a stored file");
    bool read = kv_parts_read(&self->parts, file, self->bundles, error);
    close(file);
    self->bundles += read;
    return read;
}

bool kv_holdings_update(kv_holdings *self, kv_error *error) {
    int known = self->bundles;
    while (read_next_bundle(self, error))
        continue;
    if (self->bundles > known)
        kv_parts_sort(&self->parts);
    self->is_read = true;
    return error->kind == KV_NOT_FOUND;
}

void kv_holdings_close(kv_holdings *self) {
    free(self->parts.at);
    *self = (kv_holdings){.spool = self->spool, .job = self->job};
}

static const kv_part *find_part(kv_holdings *self, kv_file_name name) {
    kv_error ignored; /* what can't be read counts as missing */
    if (!self->is_read)
        kv_holdings_update(self, &ignored);
    return kv_parts_find(&self->parts, name.name);
}

bool kv_holdings_have(kv_holdings *self, kv_file_name name) {
    return find_part(self, name) || kv_spool_has(self->spool, name);
}

bool kv_holdings_open(kv_holdings *self, kv_file_name name, kv_file_range *range, kv_error *error) {
    const kv_part *part = find_part(self, name);
    int file = kv_spool_read(self->spool, part ? bundle_name(self, part->bundle) : name);
    if (file < 0)
        return errno == ENOENT ? kv_fail(error, KV_NOT_FOUND, "%s isn't stored", name.name)
                               : kv_disk_fail(error, "read a stored file");
    if (part) {
        *range = (kv_file_range){file, part->offset, part->size};
        return true;
    }
    bool measured = kv_whole_file(file, range, error);
    if (!measured)
        close(file);
    return measured;
}

bool kv_holdings_map(kv_holdings *self, kv_file_name name, kv_mapping *mapping, kv_error *error) {
    kv_file_range range = {0};
    if (!kv_holdings_open(self, name, &range, error))
        return false;
    bool mapped = kv_mapping_of_range(mapping, range, error);
    close(range.file);
    return mapped;
}
