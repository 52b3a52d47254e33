/* A definition's steps, parsed. They read as Python's expressions do. */
#pragma once

#include "daemon/base/arena.h"
#include "daemon/base/error.h"

enum { KV_MAX_STEP_DEPTH = 100, KV_MAX_ITEMS = 64 };

typedef enum {
    KV_NUMBER_SYNTAX,
    KV_WORD_SYNTAX, /* a name */
    KV_TEXT_SYNTAX, /* in quotes */
    KV_LIST_SYNTAX,
    KV_SLICE_SYNTAX, /* start, stop and step, each None if omitted */
    KV_CALL_SYNTAX   /* operators, subscripts, attributes and methods too, by their functions' names
                      */
} kv_syntax_kind;

typedef struct kv_expression kv_expression;
struct kv_expression {
    kv_syntax_kind kind;
    const char *word;    /* the name, the text, or the function */
    const char *keyword; /* that it was passed under, or NULL */
    double number;
    bool is_whole; /* written without a point or an exponent */
    int count, depth;
    kv_expression **items;
    int start, end, column; /* offsets in its step: of its text, and of what an error points at */
};

/* `names = value`, where `names` is a word or a list of them. */
typedef struct {
    const char *text;
    kv_expression *names, *value;
} kv_step;

/* What they give lives as long as the arena. An error's detail starts with the column. */
bool kv_step_parse(kv_arena *arena, const char *text, kv_step *step, kv_error *error);
kv_expression *kv_expression_parse(kv_arena *arena, const char *text, kv_error *error);

/* Whether a step could use it as one. */
bool kv_is_name(const char *text);
