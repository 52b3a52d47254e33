/* Many tensors and reports as one run of bytes, on the wire and on the disk. Each part is a header,
 * "NAME SIZE" and spaces up to a newline, and then that many bytes and padding. Both take up
 * multiples of KV_PART_HEADER, which keeps every tensor aligned. */
#pragma once

#include "daemon/base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { KV_PART_HEADER = 64, KV_MOST_PARTS = 1 << 16 };

typedef struct {
    char name[40];
    uint64_t offset, size; /* of its bytes */
    int bundle;            /* its number among a job's */
} kv_part;

typedef struct {
    kv_part *at; /* for the owner to free */
    size_t count;
} kv_parts;

/* With its header and padding. */
uint64_t kv_part_room(uint64_t size);

/* Fills KV_PART_HEADER bytes. */
void kv_part_write_header(char *header, const char *name, uint64_t size);

/* Appends a file's parts; or none, with KV_INVALID, if it isn't a bundle. */
bool kv_parts_read(kv_parts *parts, int file, int bundle, kv_error *error);

/* Changes a part's name, in its file too. */
bool kv_part_rename(kv_part *part, int file, const char *name, kv_error *error);

/* Finding needs them sorted. */
void kv_parts_sort(kv_parts *parts);
const kv_part *kv_parts_find(const kv_parts *parts, const char *name);
