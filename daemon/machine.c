#include "daemon/machine.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <uv.h>

enum { MOST_POOL_THREADS = 1024, OTHER_FILES = 400 };

kv_options kv_machine_defaults(void) {
    uint64_t memory = uv_get_total_memory(), allowed = uv_get_constrained_memory();
    int64_t half = (int64_t)(allowed ? MIN(memory, allowed) : memory) / 2;
    return (kv_options){.threads = MIN(uv_available_parallelism(), 512),
                        .memory_limit = half,
                        .plugin_memory = half,
                        .upload_quota = INT64_C(16) << 30,
                        .upload_expiry_s = 86400,
                        .max_connections = 8192,
                        .idle_timeout_s = 60};
}

char *kv_machine_name(void) {
    struct utsname system;
    uname(&system);
    return kv_duplicate(system.nodename);
}

char *kv_machine_cpu(void) {
    uv_cpu_info_t *cpus = NULL;
    int count = 0;
    struct utsname system;
    uname(&system);
    bool named = uv_cpu_info(&cpus, &count) == 0 && count && strcmp(cpus->model, "unknown") != 0;
    char *model = kv_duplicate(named ? cpus->model : system.machine);
    uv_free_cpu_info(cpus, count);
    return model;
}

char *kv_machine_default_db(void) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state)
        return kv_format("%s/kevald/keval.db", state);
    return home && *home ? kv_format("%s/.local/state/kevald/keval.db", home) : NULL;
}

int kv_machine_allow_connections(int wanted) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t needed = 2 * (rlim_t)wanted + OTHER_FILES; /* each may have a file to send or fill */
    files.rlim_cur = MAX(files.rlim_cur, MIN(needed, files.rlim_max));
    setrlimit(RLIMIT_NOFILE, &files);
    rlim_t room = files.rlim_cur - MIN(OTHER_FILES, files.rlim_cur / 2);
    return (int)MIN((rlim_t)wanted, room);
}

bool kv_machine_size_pool(int threads, kv_error *error) {
    if (threads > MOST_POOL_THREADS)
        return kv_invalid(error, "",
                          "--threads and the plugins need %d pool threads, and libuv allows %d",
                          threads, MOST_POOL_THREADS);
    char *text = kv_format("%d", threads);
    setenv("UV_THREADPOOL_SIZE", text, true);
    free(text);
    return true;
}
