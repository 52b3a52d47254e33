#include "clients/cli/report.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_REPEAT = 2, DEFAULT_TIMEOUT_S = 30 };

/* Without what goes without saying, since a person has to read the line. */
static char *brief_text(const json_t *spec, bool names_kernel) {
    json_t *brief = json_deep_copy(spec);
    if (kv_integer_at(brief, "repeat") == DEFAULT_REPEAT)
        json_object_del(brief, "repeat");
    if (json_number_value(kv_at(brief, "timeout_s")) == DEFAULT_TIMEOUT_S)
        json_object_del(brief, "timeout_s");
    if (kv_text_is(brief, "tolerance", "default"))
        json_object_del(brief, "tolerance");
    if (names_kernel)
        json_object_del(brief, "backend");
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
    char *text = brief_text(spec, brings_kernel && session->backend);
    bool is_external = kv_is_external(kv_text_at(spec, "backend"));
    bool is_repeatable =
        !strstr(text, "\"upload\":true") && (!is_external || kv_option(arguments, "exec"));
    if (is_repeatable && !brings_kernel &&
        !has_backend(session->server, kv_text_at(spec, "backend"))) {
        kv_print_field("note",
                       "this daemon lacks the plugin %s; to run the job again, give its id and "
                       "--plugin FILE to keval replay",
                       kv_text_at(spec, "backend"));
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
        putchar(' ');
        kv_shell_quote(stdout, text);
        kv_end_line();
    }
    free(text);
}
