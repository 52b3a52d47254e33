#include "daemon/backend/image.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static kv_file_stamp stamp_of(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return (kv_file_stamp){0};
    return (kv_file_stamp){file.st_dev, file.st_ino, (uint64_t)file.st_size,
                           nanoseconds(file.st_mtim), nanoseconds(file.st_ctim)};
}

static bool still_has(const char *path, const kv_file_stamp *stamp) {
    kv_file_stamp now = stamp_of(path);
    return memcmp(&now, stamp, sizeof now) == 0;
}

bool kv_image_is_current(const kv_image *image, const char *path, const char *argument) {
    return image->fd >= 0 && still_has(path, &image->plugin_stamp) &&
           still_has(argument, &image->argument_stamp);
}

/* Hashes up to `bytes` of a file, and writes them to `copy` unless that is -1. */
static bool absorb(const char *path, uint64_t bytes, XXH3_state_t *hash, int copy) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    char block[1 << 15];
    ssize_t size = 0;
    for (uint64_t done = 0; done < bytes && (size = read(fd, block, sizeof block)) > 0;) {
        XXH3_128bits_update(hash, block, (size_t)size);
        done += (uint64_t)size;
        if (copy >= 0 && write(copy, block, (size_t)size) != size) {
            size = -1;
            break;
        }
    }
    close(fd);
    return size >= 0;
}

static bool fill(kv_image *image, const char *path, const char *argument) {
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    int seals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    if (!absorb(path, image->plugin_stamp.bytes, &state, image->fd) ||
        fcntl(image->fd, F_ADD_SEALS, seals) != 0)
        return false;
    XXH3_128bits_update(&state, argument, strlen(argument) + 1);
    if (image->argument_stamp.bytes) /* if it can't be read, that is for the plugin to report */
        absorb(argument, image->argument_stamp.bytes, &state, -1);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    snprintf(image->hash, sizeof image->hash, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return true;
}

bool kv_image_copy(kv_image *image, const char *path, const char *argument, kv_error *error) {
    kv_image_free(image);
    image->plugin_stamp = stamp_of(path);
    image->argument_stamp = stamp_of(argument);
    image->fd = memfd_create("keval-plugin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (image->fd >= 0 && fill(image, path, argument))
        return true;
    kv_fail(error, KV_UNAVAILABLE, "%s: %s", path, strerror(errno));
    kv_image_free(image);
    return false;
}

void kv_image_free(kv_image *image) {
    if (image->fd >= 0)
        close(image->fd);
    *image = (kv_image){.fd = -1};
}
