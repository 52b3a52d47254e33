/* A plugin's private copy, which rebuilding the file can't disturb. */
#pragma once

#include "daemon/base/error.h"

#include <stdint.h>

/* Tells that a file has changed. All zeros where there is no regular file. */
typedef struct {
    uint64_t device, inode, bytes, modified_ns, changed_ns;
} kv_file_stamp;

/* Start with {.fd = -1}. */
typedef struct {
    int fd;        /* a sealed memfd */
    char hash[33]; /* of the plugin, its argument, and the file that the argument names, if any */
    kv_file_stamp plugin_stamp, argument_stamp;
} kv_image;

/* False once either file has changed. */
bool kv_image_is_current(const kv_image *image, const char *path, const char *argument);

bool kv_image_copy(kv_image *image, const char *path, const char *argument, kv_error *error);
void kv_image_free(kv_image *image);
