#include "daemon/backend/registry.h"

#include "daemon/backend/confinement.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

struct kv_registry {
    kv_backend **backends;
    size_t count;
    kv_bank_pool *pool;
    char *program_folder, *runner_path;
};

static kv_backend *add_backend(kv_registry *registry, kv_backend_kind kind, const char *prefix,
                               const char *name) {
    kv_backend *backend = kv_allocate(1, sizeof *backend);
    kv_text_append(backend->name, sizeof backend->name, "%s%s", prefix, name);
    backend->kind = kind;
    backend->pool = registry->pool;
    registry->backends = kv_reallocate(registry->backends, registry->count + 1, sizeof(void *));
    return registry->backends[registry->count++] = backend;
}

kv_registry *kv_registry_new(const char *runner_path) {
    kv_registry *registry = kv_allocate(1, sizeof *registry);
    char program[PATH_MAX] = "";
    uv_exepath(program, &(size_t){sizeof program});
    registry->program_folder = kv_duplicate(dirname(program));
    registry->runner_path = runner_path ? kv_duplicate(runner_path)
                                        : kv_format("%s/keval-runner", registry->program_folder);
    registry->pool = kv_bank_pool_new();

    add_backend(registry, KV_BACKEND_BUILTIN, "", "builtin")->isa = kv_builtin_isa_at(0);
    const kv_builtin_isa *isa;
    for (size_t i = 0; (isa = kv_builtin_isa_at(i)); i++)
        add_backend(registry, KV_BACKEND_BUILTIN, "builtin:", isa->name)->isa = isa;
    add_backend(registry, KV_BACKEND_EXTERNAL, "", "external");
    return registry;
}

void kv_registry_free(kv_registry *registry) {
    if (!registry)
        return;
    for (size_t i = 0; i < registry->count; i++) {
        if (registry->backends[i]->plugin)
            kv_plugin_free(registry->backends[i]->plugin);
        free(registry->backends[i]);
    }
    kv_bank_pool_free(registry->pool);
    free(registry->backends);
    free(registry->program_folder);
    free(registry->runner_path);
    free(registry);
}

static kv_backend *named(const kv_registry *registry, const char *name) {
    for (size_t i = 0; i < registry->count; i++)
        if (strcmp(registry->backends[i]->name, name) == 0)
            return registry->backends[i];
    return NULL;
}

/* A bare file name that isn't in the working folder may be one of the plugins that we ship. Links
 * are left unresolved, so that one pointed at a new build is followed. */
static char *locate(const kv_registry *registry, const char *path) {
    if (strchr(path, '/'))
        return kv_duplicate(path);
    const char *folders[] = {".", registry->program_folder, KV_PLUGIN_FOLDER};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char *candidate = kv_format("%s/%s", folders[i], path);
        if (access(candidate, F_OK) == 0)
            return candidate;
        free(candidate);
    }
    return kv_format("./%s", path);
}

static bool check_name(const kv_registry *registry, const char *name, kv_error *error) {
    if (!*name || strlen(name) >= KV_NAME_SIZE || fnmatch("*[!A-Za-z0-9_.+-]*", name, 0) == 0)
        return kv_fail(error, KV_INVALID,
                       "the plugin name \"%s\" must be 1 to %d letters, digits or _ . + -; "
                       "give one as NAME=PATH",
                       name, KV_NAME_SIZE - 1);
    if (named(registry, name))
        return kv_fail(error, KV_INVALID,
                       "there is already a backend named \"%s\"; give another as NAME=PATH", name);
    return true;
}

/* With no name, the file's own serves, less ".so". */
static bool add_plugin(kv_registry *registry, const char *given_name, const char *path,
                       const char *argument, kv_error *error) {
    const char *slash = strrchr(path, '/');
    char *name = kv_duplicate(given_name ? given_name : slash ? slash + 1 : path);
    if (!given_name && fnmatch("*.so", name, 0) == 0)
        *strrchr(name, '.') = '\0';
    bool valid = check_name(registry, name, error);
    if (valid) {
        char *file = locate(registry, path);
        if (access(file, R_OK) != 0) /* it may be between builds, which mustn't stop the daemon */
            kv_log("plugin %s: %s: %s", name, file, strerror(errno));
        add_backend(registry, KV_BACKEND_PLUGIN, "", name)->plugin =
            kv_plugin_new(registry->runner_path, file, argument);
        free(file);
    }
    free(name);
    return valid;
}

bool kv_registry_add_plugin(kv_registry *registry, const char *definition, kv_error *error) {
    char *text = kv_duplicate(definition), *argument = text;
    char *path = strsep(&argument, ",");
    const char *name = path[strcspn(path, "=/")] == '=' ? strsep(&path, "=") : NULL;
    bool added =
        *path ? add_plugin(registry, name, path, argument ? argument : "", error)
              : kv_fail(error, KV_INVALID,
                        "the plugin \"%s\" has no path; write NAME=PATH[,ARGUMENT]", definition);
    free(text);
    return added;
}

static int is_plugin_file(const struct dirent *entry) {
    return fnmatch("*.so", entry->d_name, FNM_PERIOD) == 0;
}

bool kv_registry_add_folder(kv_registry *registry, const char *folder, kv_error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_plugin_file, alphasort);
    if (count < 0)
        return kv_fail(error, KV_INVALID, "can't read the plugin folder %s: %s", folder,
                       strerror(errno));
    bool added = true;
    for (int i = 0; i < count; i++) {
        char *path = kv_format("%s/%s", folder, entries[i]->d_name);
        added = added && add_plugin(registry, NULL, path, "", error);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return added;
}

bool kv_registry_confine(kv_registry *registry, const kv_confinement *confinement,
                         kv_error *error) {
    bool any = false;
    for (size_t i = 0; i < registry->count; i++) {
        kv_backend *backend = registry->backends[i];
        if (backend->plugin)
            kv_plugin_confine(backend->plugin, backend->name, confinement);
        any |= backend->plugin != NULL;
    }
    return !any || kv_confinement_check(confinement, error);
}

kv_backend *kv_registry_at(const kv_registry *registry, size_t index) {
    return index < registry->count ? registry->backends[index] : NULL;
}

kv_backend *kv_registry_find(const kv_registry *registry, const char *name, kv_error *error) {
    kv_backend *backend = named(registry, fnmatch("external:?*", name, 0) == 0 ? "external" : name);
    if (backend)
        return backend;
    kv_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < registry->count; i++)
        kv_suggestion_offer(&suggestion, registry->backends[i]->name);
    kv_invalid(error, "/backend", "unknown backend \"%s\"%s", name,
               kv_suggestion_hint(&suggestion).text);
    return NULL;
}

const char *kv_backend_name(const kv_backend *backend) {
    return backend->name;
}

kv_backend_kind kv_backend_kind_of(const kv_backend *backend) {
    return backend->kind;
}
