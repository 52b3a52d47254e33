#include "daemon/runner/confinement.h"

#include "daemon/base/memory.h"
#include "daemon/runner/files.h"
#include "daemon/runner/protocol.h"
#include "daemon/runner/system_calls.h"

#include <ftw.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *value_of(char *const *words, char kind) {
    for (; *words; words++)
        if (**words == kind)
            return *words + 1;
    return NULL;
}

static bool make_folder(const char *path) {
    char *copy = kv_duplicate(path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0700);
    }
    free(copy);
    mkdir(path, 0700);
    return access(path, W_OK) == 0;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind;
    if (place->level > 0)
        remove(path);
    return 0;
}

static void point_at_folders(const char *scratch, const char *cache) {
    static const struct {
        const char *name, *within;
    } caches[] = {{"XDG_CACHE_HOME", ""},
                  {"POCL_CACHE_DIR", "/pocl"},
                  {"CUDA_CACHE_PATH", "/cuda"},
                  {"TRITON_CACHE_DIR", "/triton"}};
    setenv("TMPDIR", scratch, true);
    for (size_t i = 0; i < sizeof caches / sizeof *caches; i++) {
        char *path = kv_format("%s%s", cache, caches[i].within);
        setenv(caches[i].name, path, true);
        free(path);
    }
}

/* RLIMIT_AS would count the address space that CUDA reserves, and the tensors. The cap is on top of
 * what is mapped already, which under a sanitizer is terabytes. */
static bool cap_memory(unsigned long long bytes) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmData:", strlen("VmData:")) == 0)
            bytes += 1024 * strtoull(line + strlen("VmData:"), NULL, 10);
    if (status)
        fclose(status);
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, bytes);
    return setrlimit(RLIMIT_DATA, &limit) == 0;
}

/* Root could undo the rest. It may still read other users' files, and pin memory for a device. */
static bool drop_capabilities(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[2] = {0}, kept[2] = {0};
    if (syscall(SYS_capget, &header, had) != 0)
        return false;
    kept->effective = kept->permitted =
        had->effective & (1U << CAP_DAC_OVERRIDE | 1U << CAP_IPC_LOCK);
    return !(had[0].permitted | had[1].permitted) || syscall(SYS_capset, &header, kept) == 0;
}

bool kv_confine(char *const *words, kv_error *error) {
    const char *scratch = value_of(words, KV_SCRATCH_WORD), *cache = value_of(words, KV_CACHE_WORD);
    const char *memory = value_of(words, KV_MEMORY_WORD);
    bool network = value_of(words, KV_NETWORK_WORD);
    if (!scratch || !memory)
        return !*words || kv_fail(error, KV_INVALID, "its terms are incomplete");
    if (!make_folder(scratch))
        return kv_fail(error, KV_UNAVAILABLE, "can't make %s: %m", scratch);
    point_at_folders(scratch, cache && make_folder(cache) ? cache : scratch);
    if (!cap_memory(strtoull(memory, NULL, 10)) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        !drop_capabilities())
        return kv_fail(error, KV_UNAVAILABLE, "can't give up its rights: %m");
    if (!kv_restrict_files(words, network, error) || !kv_restrict_system_calls(network, error))
        return false;
    /* Only now, so that a link which an earlier runner left can't lead the deletion outside. */
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return true;
}
