#include "daemon/backend/confinement.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/runner/landlock.h"
#include "daemon/runner/protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void kv_words_add(kv_words *words, const char *word) {
    words->items = kv_reallocate(words->items, words->count + 2, sizeof *words->items);
    words->items[words->count++] = kv_duplicate(word);
    words->items[words->count] = NULL;
}

void kv_words_free(kv_words *words) {
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
}

/* Takes the value. */
static void add_term(kv_words *words, char kind, char *value) {
    char *word = kv_format("%c%s", kind, value);
    kv_words_add(words, word);
    free(word);
    free(value);
}

/* A path that leads to no file, such as a pipe that has been read, has nothing to hide. */
static void hide(kv_words *words, const char *path, const char *suffix) {
    char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        add_term(words, KV_HIDE_WORD, kv_format("%s%s", real, suffix));
    free(real);
}

static void hide_secrets(const kv_confinement *confinement, kv_words *words) {
    static const char *const beside_db[] = {"", "-wal", "-shm", "-journal", ".scratch"};
    for (size_t i = 0; i < sizeof beside_db / sizeof *beside_db; i++)
        hide(words, confinement->db, beside_db[i]);
    hide(words, confinement->files, "");
    hide(words, confinement->tokens, "");
    hide(words, confinement->key, "");
}

static bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (!path[length] || path[length] == '/' || folder[length - 1] == '/');
}

static bool check_writable(const char *path, const kv_words *secrets, kv_error *error) {
    char *real = realpath(path, NULL);
    bool valid = real || kv_invalid(error, "", "--plugin-write %s: %m", path);
    for (size_t i = 0; real && valid && i < secrets->count; i++) {
        const char *secret = secrets->items[i] + 1;
        if (is_within(secret, real) || is_within(real, secret))
            valid = kv_invalid(
                error, "", "--plugin-write %s would expose %s; give plugins a folder of their own",
                path, secret);
    }
    free(real);
    return valid;
}

bool kv_confinement_check(const kv_confinement *confinement, kv_error *error) {
    kv_words secrets = {0};
    hide_secrets(confinement, &secrets);
    bool valid = true;
    for (size_t i = 0; valid && i < confinement->writable_count; i++)
        valid = check_writable(confinement->writable[i], &secrets, error);
    kv_words_free(&secrets);
    int version = kv_landlock_version();
    if (version < KV_LANDLOCK_USABLE)
        kv_log(
            "warning: this kernel has no usable Landlock, so plugins can read and write all that "
            "this user can, the database and the tokens included");
    else if (version < KV_LANDLOCK_UNIX_PATHS)
        kv_log("on this kernel, plugins can still reach local sockets%s",
               version < KV_LANDLOCK_SCOPES ? " and send signals" : "");
    return valid;
}

static void add_cache(kv_words *words, const char *name) {
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && *caches == '/')
        add_term(words, KV_CACHE_WORD, kv_format("%s/kevald/plugin-%s", caches, name));
    else if (home && *home == '/')
        add_term(words, KV_CACHE_WORD, kv_format("%s/.cache/kevald/plugin-%s", home, name));
}

void kv_confinement_add_terms(const kv_confinement *confinement, const char *name,
                              kv_words *words) {
    char *db = realpath(confinement->db, NULL);
    add_term(words, KV_SCRATCH_WORD,
             kv_format("%s.scratch/plugin-%s", db ? db : confinement->db, name));
    free(db);
    add_cache(words, name);
    add_term(words, KV_MEMORY_WORD, kv_format("%" PRId64, confinement->memory));
    if (confinement->network)
        add_term(words, KV_NETWORK_WORD, kv_duplicate(""));
    for (size_t i = 0; i < confinement->writable_count; i++)
        add_term(words, KV_WRITE_WORD, kv_duplicate(confinement->writable[i]));
    hide_secrets(confinement, words);
}

const char kv_confinement_note[] =
    "[kevald confines this plugin. If it needs other files, the network or more memory, see "
    "--plugin-write, --plugin-network, --plugin-memory and --plugin-unconfined.]\n";

static bool mentions(const kv_call_outcome *outcome, const kv_capture *log, const char *text) {
    return strstr(outcome->message, text) || kv_capture_has(log, text);
}

static const char *hint_for(const kv_call_outcome *outcome, int last_error, const kv_capture *log) {
    if (last_error == EACCES || mentions(outcome, log, strerror(EACCES)))
        return "; its confinement may have refused it: see --plugin-write, --plugin-network and "
               "--plugin-unconfined";
    if (last_error == ENOMEM || mentions(outcome, log, strerror(ENOMEM)) ||
        mentions(outcome, log, "bad_alloc"))
        return "; it may have run out of memory: see --plugin-memory";
    return NULL;
}

bool kv_confinement_explain(kv_call_outcome *outcome, int last_error, const kv_capture *log) {
    kv_call_status status = outcome->status;
    if (status == KV_CALL_OK || status == KV_CALL_CANCELLED)
        return last_error == EACCES;
    const char *hint = hint_for(outcome, last_error, log);
    if (hint) {
        /* The plugin's own words give way, and there is room for those of a failed load. */
        char message[sizeof outcome->message - 32] = "";
        kv_text_append(message, sizeof message - strlen(hint), "%s", outcome->message);
        *outcome->message = '\0';
        kv_text_append(outcome->message, sizeof outcome->message, "%s%s", message, hint);
    }
    return hint || status == KV_CALL_FAILED || status == KV_CALL_UNAVAILABLE ||
           status == KV_CALL_EXITED;
}
