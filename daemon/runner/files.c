#include "daemon/runner/files.h"

#include "daemon/base/memory.h"
#include "daemon/runner/landlock.h"
#include "daemon/runner/protocol.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    READ = LANDLOCK_ACCESS_FS_READ_FILE,
    USE_FILE = READ | LANDLOCK_ACCESS_FS_WRITE_FILE | KV_ACCESS_TRUNCATE | KV_ACCESS_UNIX_PATH,
    USE_FOLDER = USE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                 LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                 LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |
                 LANDLOCK_ACCESS_FS_MAKE_SYM | KV_ACCESS_REFER
};

/* The harmless ones, and those of GPUs and accelerators. A disk would show the hidden files. */
static const char devices[] = "/dev/{null,zero,full,random,urandom,nvidia*,nvgpu,nvhost*,nvmap,dri,"
                              "kfd,accel,dxg,mali*}";

typedef struct {
    int fd;
    uint64_t handled;
    char *const *words;
} ruleset;

/* Gives the path's descriptor, or -1. A rule that can't be made leaves its path forbidden. */
static int allow_and_hold(const ruleset *rules, const char *path, int flags, uint64_t access) {
    int fd = open(path, O_PATH | O_CLOEXEC | flags);
    struct stat facts;
    if (fd >= 0 && access != READ && (fstat(fd, &facts) != 0 || !S_ISDIR(facts.st_mode)))
        access &= USE_FILE;
    struct landlock_path_beneath_attr rule = {access & rules->handled, fd};
    syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    return fd;
}

static void allow(const ruleset *rules, const char *path, int flags, uint64_t access) {
    int fd = allow_and_hold(rules, path, flags, access);
    if (fd >= 0)
        close(fd);
}

/* Whether a hidden path is this one followed by `next`, which is '/' for one that lies within. */
static bool hides(const ruleset *rules, const char *path, char next) {
    size_t length = strlen(path);
    for (char *const *word = rules->words; *word; word++)
        if (**word == KV_HIDE_WORD && strncmp(*word + 1, path, length) == 0 &&
            (*word)[1 + length] == next)
            return true;
    return false;
}

static void allow_reading(const ruleset *rules, const char *path) {
    if (!hides(rules, path, '/') && !hides(rules, path, '\0') && strcmp(path, "/dev") != 0)
        allow(rules, path, O_NOFOLLOW, READ);
}

static void allow_reading_entries(const ruleset *rules, const char *folder) {
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char *path = kv_format("%s%s", folder, entry->d_name);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            allow_reading(rules, path);
        free(path);
    }
    closedir(entries);
}

static bool is_first_under(char *const *words, char *const *word, int length) {
    while (strncmp(*words, *word, length) != 0)
        words++;
    return words == word;
}

/* Landlock can only allow. So in each folder above a hidden path, the other entries are allowed one
 * by one. */
static void allow_reading_around_hidden(const ruleset *rules) {
    for (char *const *word = rules->words; *word; word++)
        for (int end = 1; **word == KV_HIDE_WORD && (*word)[end]; end++) {
            if ((*word)[end] != '/' || !is_first_under(rules->words, word, end + 1))
                continue;
            char *folder = kv_format("%.*s", end, *word + 1);
            if (strcmp(folder, "/dev/") != 0)
                allow_reading_entries(rules, folder);
            free(folder);
        }
    allow_reading(rules, "/dev/shm");
}

static void allow_devices(const ruleset *rules) {
    glob_t found = {0};
    glob(devices, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        allow(rules, found.gl_pathv[i], 0, USE_FILE);
    globfree(&found);
    /* CUDA won't start unless it can name its threads. It stays open, as /proc makes a new inode
     * for a folder that nobody holds. */
    allow_and_hold(rules, "/proc/self/task", 0, USE_FILE);
}

bool kv_restrict_files(char *const *words, bool network, kv_error *error) {
    int version = kv_landlock_version();
    if (version < KV_LANDLOCK_USABLE)
        return true;
    kv_landlock_ruleset asked = {.files = USE_FOLDER | LANDLOCK_ACCESS_FS_MAKE_CHAR |
                                          LANDLOCK_ACCESS_FS_MAKE_BLOCK};
    if (version < KV_LANDLOCK_TRUNCATES)
        asked.files &= ~(uint64_t)KV_ACCESS_TRUNCATE;
    if (version < KV_LANDLOCK_UNIX_PATHS || network)
        asked.files &= ~(uint64_t)KV_ACCESS_UNIX_PATH;
    if (version >= KV_LANDLOCK_SCOPES)
        asked.scopes = KV_SCOPE_SIGNAL | (network ? 0 : KV_SCOPE_ABSTRACT_SOCKET);
    ruleset rules = {(int)syscall(SYS_landlock_create_ruleset, &asked, sizeof asked, 0),
                     asked.files, words};
    if (rules.fd < 0)
        return kv_fail(error, KV_UNAVAILABLE, "Landlock failed: %m");
    allow_reading_around_hidden(&rules);
    allow_devices(&rules);
    for (char *const *word = words; *word; word++)
        if (**word == KV_WRITE_WORD || **word == KV_SCRATCH_WORD || **word == KV_CACHE_WORD)
            allow(&rules, *word + 1, 0, USE_FOLDER);
    bool restricted = syscall(SYS_landlock_restrict_self, rules.fd, 0) == 0 ||
                      kv_fail(error, KV_UNAVAILABLE, "Landlock failed: %m");
    close(rules.fd);
    return restricted;
}
