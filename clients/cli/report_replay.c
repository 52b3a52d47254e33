#include "clients/cli/files.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_REPEAT = 2, DEFAULT_TIMEOUT_S = 30, LONGEST_ARGUMENT = 128 << 10 /* on Linux */ };

/* Without what goes without saying, since a person has to read the line. */
static char *brief_text(const json_t *spec, bool names_kernel, bool names_definition) {
    json_t *brief = json_deep_copy(spec);
    if (kv_integer_at(brief, "repeat") == DEFAULT_REPEAT)
        json_object_del(brief, "repeat");
    if (json_number_value(kv_at(brief, "timeout_s")) == DEFAULT_TIMEOUT_S)
        json_object_del(brief, "timeout_s");
    if (kv_text_is(brief, "tolerance", "default"))
        json_object_del(brief, "tolerance");
    if (names_kernel)
        json_object_del(brief, "backend");
    if (names_definition)
        json_object_del(brief, "definition");
    json_object_del(brief, "keep");
    json_object_del(brief, "labels");
    char *text = kv_dump(brief, JSON_COMPACT);
    json_decref(brief);
    return text;
}

static void print_options(const kv_arguments *arguments, const char *name) {
    const char *value;
    for (size_t i = 0; (value = kv_option_at(arguments, name, i)); i++) {
        printf(" --%s ", name);
        kv_shell_quote(stdout, value);
    }
}

static bool has_backend(kv_server *server, const char *name) {
    json_t *backends = kv_get(server, "/v1/backends");
    bool found = false;
    for (size_t i = 0; i < json_array_size(kv_at(backends, "items")); i++)
        found |= kv_text_is(json_array_get(kv_at(backends, "items"), i), "name", name);
    json_decref(backends);
    return found;
}

void kv_print_replay(const kv_session *session, const json_t *spec) {
    const kv_arguments *arguments = session->arguments;
    bool brings_kernel = kv_option(arguments, "plugin") || kv_option(arguments, "exec");
    const char *definition = kv_option(arguments, "definition");
    bool names_definition = definition && kv_file_size(definition) >= 0;
    char *text = brief_text(spec, brings_kernel && session->backend, names_definition);
    bool is_external = kv_is_external(kv_text_at(spec, "backend"));
    bool is_repeatable = !strstr(text, "\"upload\":true") && !kv_needs_golden(spec) &&
                         (!is_external || kv_option(arguments, "exec"));
    if (is_repeatable && !brings_kernel &&
        !has_backend(session->server, kv_text_at(spec, "backend"))) {
        kv_print_field("note",
                       "this daemon lacks the plugin %s; to run the job again, give its id and "
                       "--plugin FILE to keval replay",
                       kv_text_at(spec, "backend"));
    } else if (is_repeatable && strlen(text) >= LONGEST_ARGUMENT) {
        kv_print_field("note", "the spec is too long for a command line; to run the job again, "
                               "save its --json and give that file to keval replay");
    } else if (is_repeatable) {
        kv_print(KV_DIM, "  %-9s ", "replay");
        printf("keval replay%s",
               session->is_private && !kv_option(arguments, "plugin") ? " --local" : "");
        if (!session->is_private) {
            print_options(arguments, "server");
            print_options(arguments, "cacert");
        }
        print_options(arguments, "plugin");
        print_options(arguments, "exec");
        if (brings_kernel)
            print_options(arguments, "backend");
        if (names_definition)
            print_options(arguments, "definition");
        putchar(' ');
        kv_shell_quote(stdout, text);
        kv_end_line();
    }
    free(text);
}
