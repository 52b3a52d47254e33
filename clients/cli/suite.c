#include "clients/cli/suite.h"

#include "clients/cli/definition.h"
#include "clients/cli/file_job.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/spec.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* As the daemon reads them: in any letter case, and with null the same as absent. */
static void normalise_fields(json_t *object) {
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, key, value) {
        char *lower = kv_duplicate(key);
        for (char *each = lower; *each; each++)
            *each = (char)tolower((unsigned char)*each);
        bool moves = !json_object_get(object, lower);
        if (moves)
            json_object_set(object, lower, value);
        if (moves || json_is_null(value))
            json_object_del(object, key);
        free(lower);
    }
}

/* A suite that isn't a file has its paths from the working folder. */
static json_t *beside_suite(const kv_arguments *arguments, const json_t *path) {
    const char *suite = arguments->operands[0], *text = json_string_value(path);
    if (!text || !*text)
        kv_die("a file is named by a path in quotes, not by %s",
               text ? "an empty one" : kv_value_format(path, 9).text);
    int folder = kv_file_size(suite) < 0 || *text == '/' ? 0 : (int)(basename(suite) - suite);
    char *whole = kv_format("%.*s%s", folder, suite, text);
    json_t *found = json_string_nocheck(whole);
    free(whole);
    return found;
}

static void read_definition(json_t *entry, const kv_arguments *arguments) {
    if (json_is_object(kv_at(entry, "definition")) && !kv_at(entry, "op"))
        json_object_set_new(entry, "op", json_string("custom:definition"));
    if (!json_is_string(kv_at(entry, "definition")))
        return;
    json_t *path = beside_suite(arguments, kv_at(entry, "definition"));
    kv_spec_define(entry, json_string_value(path));
    json_decref(path);
}

json_t *kv_suite_load(const kv_arguments *arguments) {
    json_t *suite = kv_load_object(arguments->operands[0]), *entry;
    normalise_fields(suite);
    if (kv_at(suite, "op") && !kv_at(suite, "jobs"))
        kv_die("that is one job, not a suite of \"jobs\"; use keval submit");
    if (json_is_true(kv_at(suite, "open")))
        kv_die("an open suite never ends by itself; take out \"open\"");
    size_t i;
    json_array_foreach(kv_at(suite, "jobs"), i, entry) {
        kv_blame_entry((long)i);
        normalise_fields(entry);
        read_definition(entry, arguments);
    }
    kv_blame_entry(-1);
    return suite;
}

/* Each role also goes by its plural. */
static const char *role_of(const char *key) {
    static const char *const roles[] = {"input", "golden", "output"};
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        size_t length = strlen(roles[i]);
        if (strncasecmp(key, roles[i], length) == 0 &&
            (!key[length] || strcasecmp(key + length, "s") == 0))
            return roles[i];
    }
    kv_die("\"files\" has \"inputs\", \"golden\" and \"output\", and no \"%s\"", key);
}

/* Each role's paths as a list. With `arguments` they lead from here, and else are as written. */
static json_t *list_files(json_t *given, const kv_arguments *arguments) {
    json_t *files = json_object(), *value;
    const char *key;
    json_object_foreach(given, key, value) {
        size_t count = json_is_array(value) ? json_array_size(value) : !json_is_null(value);
        if (kv_at(files, role_of(key)))
            kv_die("\"files\" has \"%s\" twice", role_of(key));
        if (count > 0)
            json_object_set_new(files, role_of(key), json_array());
        for (size_t k = 0; k < count; k++) {
            json_t *path = json_is_array(value) ? json_array_get(value, k) : value;
            json_array_append_new(kv_at(files, role_of(key)),
                                  arguments ? beside_suite(arguments, path) : json_incref(path));
        }
    }
    if (json_object_size(files) == 0)
        kv_die("\"files\" must be an object, such as {\"golden\":\"g.npy\",\"output\":\"y.npy\"}");
    return files;
}

/* Two goldens of one op and shape are two cases, even if nobody has named them. */
static void name_after_files(json_t *entry) {
    json_t *files = list_files(kv_at(entry, "files"), NULL);
    const char *role = kv_at(files, "output")   ? "output"
                       : kv_at(files, "golden") ? "golden"
                                                : "input";
    if (!kv_at(entry, "name") ||
        (json_is_string(kv_at(entry, "name")) && kv_text_is(entry, "name", "")))
        json_object_set_new(entry, "name", json_string(kv_list_format(kv_at(files, role)).text));
    json_decref(files);
}

static void check_roles(const json_t *entry, const json_t *files) {
    if (kv_at(entry, "matrix.name"))
        kv_die("an entry with \"files\" has one name, so its matrix can't list any");
    if (kv_needs_golden(entry) && !kv_at(files, "golden"))
        kv_die("a custom op needs a \"golden\" file to compare with, or a \"definition\"");
    if (!kv_needs_golden(entry) && kv_at(files, "golden") && !kv_at(files, "input"))
        kv_die("a \"golden\" file needs the \"inputs\" that it came from, or an op such as "
               "custom:NAME");
}

/* An output in a file comes from outside the daemon, whatever the kernel is called. */
static void make_external(json_t *owner, const json_t *suite) {
    const char *name = kv_text_at(kv_at(owner, "backend") ? owner : suite, "backend");
    char *external = kv_external_backend(*name ? name : NULL);
    json_object_set_new(owner, "backend", json_string(external));
    free(external);
}

static json_t *take_files(json_t *entry, const json_t *suite, const kv_session *session) {
    json_t *files = list_files(kv_at(entry, "files"), session->arguments);
    name_after_files(entry);
    json_object_del(entry, "files");
    if (!kv_at(entry, "op"))
        json_object_set_new(entry, "op", json_string("custom:golden"));
    check_roles(entry, files);
    kv_describe_files(entry, files, session->server);
    if (kv_at(files, "output"))
        make_external(entry, suite);
    json_object_set(files, "seed", kv_at(entry, "seed"));
    return files;
}

/* A name leads from a job back to its files, so it can't stand for two sets, or for some and none.
 */
static void enter_files(json_t *by_name, const char *name, json_t *files) {
    const json_t *earlier = json_object_get(by_name, name);
    if (earlier && !json_equal(earlier, files))
        kv_die("an earlier entry with other files is also named \"%s\"; give each its own \"name\"",
               name);
    json_object_set_new(by_name, name, files);
}

json_t *kv_suite_take_files(json_t *suite, const kv_session *session) {
    json_t *by_name = json_object(), *entry;
    size_t i, finished = 0;
    json_array_foreach(kv_at(suite, "jobs"), i, entry) {
        kv_blame_entry((long)i);
        json_t *files = kv_at(entry, "files") ? take_files(entry, suite, session) : json_null();
        finished += kv_at(files, "output") != NULL;
        enter_files(by_name, kv_text_at(entry, "name"), files);
    }
    kv_blame_entry(-1);
    if (finished > 0 && finished == json_array_size(kv_at(suite, "jobs")))
        make_external(suite, suite);
    if (finished > 0 && kv_option(session->arguments, "exec"))
        kv_note("--exec isn't run for the entries that name an \"output\": those files are judged "
                "as they are");
    return by_name;
}
