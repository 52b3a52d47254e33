/* The query string of a list. Its values are read as a job's fields are, in any spelling. */
#pragma once

#include "daemon/store/query.h"
#include "daemon/store/store.h"

#include <jansson.h>

enum { KV_MAX_PAGE = 1000 };

/* A run's id in lower case, or NULL for none or an empty one. Too long a text stays too long. */
typedef char kv_id_text[2 * KV_UUID_SIZE];
const char *kv_read_run_id(const char *text_or_null, kv_id_text id);

/* An op, a dtype or a backend. An import may have brought a name that no job here could take, so
 * only the store can tell what the given one stands for. */
typedef struct {
    const char *given; /* or NULL */
    const char *usual; /* as a job would spell it; NULL if a job would be refused */
    kv_error refusal;
    char text[KV_NAME_SIZE];
} kv_asked_name;

/* The filter points into it, so it must not move. */
typedef struct {
    kv_filter filter;
    int64_t limit;      /* 0 if none is given */
    const char *cursor; /* or NULL */
    bool csv;

    json_t *values; /* owns the filter's strings */
    kv_asked_name op, dtype, backend;
    kv_id_text run_id;
} kv_question;

/* Gives the Nth value of a parameter, or NULL. */
typedef const char *kv_query_lookup(const void *query, const char *name, int index);

/* Free it afterwards, even on failure. */
bool kv_question_read(kv_query_lookup *lookup, const void *query, kv_question *question,
                      kv_error *error);
void kv_question_free(kv_question *question);

/* Puts the op, dtype and backend in the filter, by reading the store if need be. */
bool kv_question_resolve(kv_question *question, kv_store *store, kv_error *error);
