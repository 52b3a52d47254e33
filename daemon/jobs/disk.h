/* Folders and mapped files, with errors fit for the user. */
#pragma once

#include "daemon/base/error.h"

#include <stdint.h>

/* KV_UNAVAILABLE: "can't ACTION: " and errno's text. Returns false. */
bool kv_disk_fail(kv_error *error, const char *action);

/* With its parents, for the owner alone. It may exist already. */
bool kv_folder_create(const char *path, kv_error *error);

/* Makes the folder's entries survive a power cut. */
bool kv_folder_flush(const char *path, kv_error *error);

/* The size of the files directly in it, which are deleted if `remove`. */
uint64_t kv_folder_total(const char *path, bool remove);

typedef struct {
    int file;
    uint64_t offset, size;
} kv_file_range;

bool kv_whole_file(int file, kv_file_range *range, kv_error *error);

typedef struct {
    void *bytes; /* not NULL while mapped, even for an empty file */
    uint64_t size;
} kv_mapping;

bool kv_mapping_open(kv_mapping *mapping, int file, bool writable, kv_error *error);
bool kv_mapping_of_range(kv_mapping *mapping, kv_file_range range, kv_error *error);

/* Zeroed memory that a runner's fork doesn't copy. */
bool kv_mapping_allocate(kv_mapping *mapping, uint64_t size, kv_error *error);

/* Harmless on one that is all zeros, as it is afterwards. */
void kv_mapping_close(kv_mapping *mapping);
