/* The command line: one table of options, from which parsing and --help both come. */
#pragma once

#include "clients/cli/process.h"

#include <jansson.h>

/* Options come in groups, and a command takes some of the groups. */
enum {
    KV_FOR_CASE = 1 << 0,
    KV_FOR_JUDGING = 1 << 1,
    KV_FOR_PLAN = 1 << 2,
    KV_FOR_FILES = 1 << 3,
    KV_FOR_RUN = 1 << 4,
    KV_FOR_RETRY = 1 << 5,
    KV_FOR_HISTORY = 1 << 6,
    KV_FOR_SUBMIT = 1 << 7,
    KV_FOR_SHOW = 1 << 8,
    KV_FOR_BACKUP = 1 << 9,
    KV_FOR_KERNEL = 1 << 10,
    KV_FOR_EXEC = 1 << 11,
    KV_FOR_SERVER = 1 << 12,
    KV_FOR_LOCAL = 1 << 13,
    KV_FOR_MACHINE = 1 << 14,
    KV_FOR_JSON = 1 << 15,
    KV_FOR_RULING = 1 << 16,
    KV_FOR_WAIVER = 1 << 17,
    KV_FOR_OFFER = 1 << 18,
    KV_FOR_DEFINITION = 1 << 19,
    KV_FOR_RESULTS = 1 << 20,
    KV_FOR_FLAKES = 1 << 21,
    KV_FOR_RETIREMENT = 1 << 22,
    KV_FOR_ACCEPTANCE = 1 << 23,
    KV_FOR_BENCH = 1 << 24,
    KV_FINDS_JOBS = 1 << 25, /* no options: --server holds a job that another daemon may judge */
    KV_PASSES_ON = 1 << 26   /* no options: every word is an operand, for another program */
};

typedef struct kv_arguments kv_arguments;

typedef struct {
    const char *name;
    const char *operands; /* for the usage line */
    int least, most;      /* operands */
    unsigned groups;
    kv_exit (*run)(const kv_arguments *arguments);
    const char *summary;
    const char *help;
} kv_command;

struct kv_arguments {
    const kv_command *command;
    char **operands;
    int operand_count;
    json_t *options; /* each name that was given, to the list of its values */
};

/* `words` start with the command's name. Ends keval after --help or a mistake. */
kv_arguments kv_arguments_parse(const kv_command *command, int count, char **words);

bool kv_option_takes_value(const char *name);

/* The option's value: "" for a switch, NULL if it wasn't given. */
const char *kv_option(const kv_arguments *arguments, const char *name);

/* For options that repeat. NULL past the last. */
const char *kv_option_at(const kv_arguments *arguments, const char *name, size_t index);

/* The same, where one value may also hold several, between commas. A new list of strings. */
json_t *kv_option_words(const kv_arguments *arguments, const char *name);

/* Sets `field` to the option's text, if it was given. */
void kv_set_from_option(json_t *object, const char *field, const kv_arguments *arguments,
                        const char *option);

double kv_option_number(const kv_arguments *arguments, const char *name, double fallback);
