#include "clients/cli/definition.h"

#include "clients/cli/json.h"
#include "clients/cli/process.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Of a long step, so that the caret's line doesn't wrap. */
enum { SHOWN_BEFORE = 50, SHOWN_IN_ALL = 68 };

static json_t *op_named_after(const char *source) {
    const char *name = basename(source);
    size_t length = strcspn(name, ".");
    bool is_file = !strchr(source, '{') && strcmp(source, "-") != 0 && length > 0;
    json_t *op = is_file ? json_sprintf("custom:%.*s", (int)length, name) : NULL;
    return op ? op : json_string("custom:definition");
}

void kv_spec_define(json_t *spec, const char *source) {
    json_t *definition = kv_load_object(source);
    if (kv_at(definition, "definition"))
        kv_die("%s is a whole job, which keval submit takes; a definition is the object with "
               "\"inputs\", \"steps\" and \"outputs\"",
               source);
    json_object_set_new(spec, "definition", definition);
    if (!kv_at(spec, "op"))
        json_object_set_new(spec, "op", op_named_after(source));
}

static const json_t *at_pointer(const json_t *json, const char *pointer) {
    for (size_t length; json && *pointer == '/'; pointer += length) {
        length = strcspn(++pointer, "/");
        json = json_is_array(json) ? json_array_get(json, strtoul(pointer, NULL, 10))
                                   : json_object_getn(json, pointer, length);
    }
    return json;
}

/* Columns count bytes from 1. Each byte is shown as one character, so that they stay true. */
static void point_at(const char *step, size_t column) {
    size_t skipped = column > SHOWN_IN_ALL ? column - SHOWN_BEFORE : 0;
    char *shown = kv_format("%.*s", SHOWN_IN_ALL, step + skipped);
    for (char *each = shown; *each; each++)
        if (*each < ' ' || *each > '~')
            *each = strchr("\t\r\n", *each) ? ' ' : '?';
    fprintf(stderr, "    %s%s%s\n    %*s\n", skipped ? "..." : "", shown,
            strlen(step + skipped) > SHOWN_IN_ALL ? "..." : "",
            (int)(column - skipped) + (skipped ? 3 : 0), "^");
    free(shown);
}

void kv_die_refused(const json_t *posted, const kv_error *error) {
    const char *step = json_string_value(at_pointer(posted, error->pointer));
    const char *mention = strstr(error->detail, "column ");
    size_t column = mention ? strtoul(mention + strlen("column "), NULL, 10) : 0;
    kv_note("%s", error->detail);
    if (step && strstr(error->pointer, "/definition/") && column > 0 && column <= strlen(step) + 1)
        point_at(step, column);
    kv_finish(KV_EXIT_TROUBLE);
}
