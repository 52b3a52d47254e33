/* Landlock's interface beyond Debian 12's headers, and which of it the kernel has. */
#pragma once

#include <linux/landlock.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The versions that brought each ability. Before the first, no file could move between folders,
 * which compilers' caches need, so it counts as none. */
enum {
    KV_LANDLOCK_USABLE = 2,
    KV_LANDLOCK_TRUNCATES = 3,
    KV_LANDLOCK_SCOPES = 6,
    KV_LANDLOCK_UNIX_PATHS = 9
};

enum { KV_ACCESS_REFER = 1 << 13, KV_ACCESS_TRUNCATE = 1 << 14, KV_ACCESS_UNIX_PATH = 1 << 16 };
enum { KV_SCOPE_ABSTRACT_SOCKET = 1 << 0, KV_SCOPE_SIGNAL = 1 << 1 };

typedef struct {
    uint64_t files, network, scopes;
} kv_landlock_ruleset;

/* Negative without Landlock. */
static inline int kv_landlock_version(void) {
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}
