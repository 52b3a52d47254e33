#include "daemon/definition/trace/library.h"

#include "daemon/base/log.h"
#include "daemon/definition/trace/packing.h"
#include "daemon/ops/catalogue/catalogue.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES = 512 };

typedef struct {
    const char *name;
    const kv_parsed_primitive *parsed;
} entry;

static struct {
    kv_arena arena;
    entry entries[MOST_NAMES]; /* by name */
    size_t count;
} library;

static void require(bool parsed, const char *usage, const kv_error *error) {
    if (parsed)
        return;
    kv_log("the primitive %s is misspelt at %s", usage, error->detail);
    abort();
}

static void parse_formula(kv_parsed_primitive *parsed) {
    const char *formula = parsed->primitive->formula;
    kv_error error;
    for (char *rest = kv_arena_text(&library.arena, formula, strlen(formula)); rest;) {
        const char *text = strsep(&rest, ";");
        kv_step *step = &parsed->steps[parsed->step_count++];
        require(rest ? kv_step_parse(&library.arena, text, step, &error)
                     : (step->value = kv_expression_parse(&library.arena, text, &error)) != NULL,
                parsed->primitive->usage, &error);
    }
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

static void parse_primitives(const kv_primitive *primitive) {
    for (; primitive->usage; primitive++) {
        kv_parsed_primitive *parsed = kv_arena_allocate(&library.arena, 1, sizeof *parsed);
        kv_error error;
        parsed->primitive = primitive;
        parsed->usage = kv_expression_parse(&library.arena, primitive->usage, &error);
        require(parsed->usage != NULL, primitive->usage, &error);
        if (primitive->formula)
            parse_formula(parsed);
        library.entries[library.count++] = (entry){parsed->usage->word, parsed};
        const char *aliases = primitive->aliases;
        for (char *rest = aliases ? kv_arena_text(&library.arena, aliases, strlen(aliases)) : NULL;
             rest;)
            library.entries[library.count++] = (entry){strsep(&rest, " "), parsed};
    }
}

static void parse_library(void) {
    parse_primitives(kv_primitives);
    parse_primitives(kv_packing_primitives);
    qsort(library.entries, library.count, sizeof(entry), compare_entries);
}

static void open_library(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_library);
}

const kv_parsed_primitive *kv_primitive_find(const char *name) {
    open_library();
    const entry *found = bsearch(&(entry){.name = name}, library.entries, library.count,
                                 sizeof(entry), compare_entries);
    return found ? found->parsed : NULL;
}

void kv_suggest_functions(kv_suggestion *suggestion) {
    open_library();
    for (size_t i = 0; i < library.count; i++)
        kv_suggestion_offer(suggestion, library.entries[i].name);
    for (size_t i = 0; kv_op_at(i); i++)
        if (kv_op_at(i)->elementwise)
            kv_suggestion_offer(suggestion, kv_op_at(i)->name);
}
