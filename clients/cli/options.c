#include "clients/cli/options.h"

#include "clients/cli/json.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned group;
    const char *name;
    const char *value; /* NULL for a switch; ends in "..." if the option repeats */
    const char *help;
} option_entry;

static const option_entry entries[] = {
    {KV_FOR_FILES, "op", "OP", "the op; custom:NAME for one outside the catalogue"},
    {KV_FOR_DEFINITION, "definition", "FILE", "the op's formula, for one outside the catalogue"},
    {KV_FOR_FILES, "input", "FILE...", "the next input"},
    {KV_FOR_FILES, "output", "FILE...", "the next output that the kernel wrote"},
    {KV_FOR_FILES, "golden", "FILE...", "what that should be, in place of the reference"},
    {KV_FOR_FILES, "input-storage", "TILE...", "the tile whose corner the next input fills"},
    {KV_FOR_FILES, "output-storage", "TILE...", "the tile whose corner the next output fills"},
    {KV_FOR_FILES, "ignore-padding", NULL, "let the rest of an output's tile hold anything"},
    {KV_FOR_FILES, "backend", "NAME", "the kernel's name in the history: external:NAME"},
    {KV_FOR_CASE, "dtype", "DTYPE...", "the inputs' type, such as float32, fp16 or bf16"},
    {KV_FOR_CASE, "shape", "SHAPE...", "such as 2,4: once for all inputs, or once for each"},
    {KV_FOR_CASE, "scalar", "VALUE", "a binary op's second input, as one value"},
    {KV_FOR_CASE, "param", "NAME=VALUE...", "an attribute of the op, such as axis=0"},
    {KV_FOR_PLAN, "inputs", "CLASS", "mixed, typical, wide, special or exhaustive"},
    {KV_FOR_CASE, "input-dtype", "DTYPE...", "each input's own type; - keeps the usual one"},
    {KV_FOR_CASE, "output-dtype", "DTYPE...", "the same for each output, such as cast's"},
    {KV_FOR_OFFER, "bounds", "AXIS:RULE...", "sizes on offer: n=768 or k:multiple_of=16,max=4096"},
    {KV_FOR_OFFER, "layouts", "WHICH", "layouts on offer: contiguous, rows or any"},
    {KV_FOR_OFFER, "rank", "N...", "numbers of axes on offer, such as 2,3"},
    {KV_FOR_OFFER, "in-place", NULL, "the output may share an input's memory"},
    {KV_FOR_OFFER, "min-coverage", "SHARE", "an error unless this share of the probes runs"},
    {KV_FOR_PLAN, "outputs", "N", "how many of the op's outputs the kernel writes"},
    {KV_FOR_PLAN, "deep", NULL, "the long plan: exhaustive sweeps and huge tensors"},
    {KV_FOR_PLAN, "repeat", "N", "timed calls of the kernel"},
    {KV_FOR_PLAN, "keep", NULL, "store the kernel's output"},
    {KV_FOR_BENCH, "inputs", "CLASS", "typical (the default), mixed, wide or special"},
    {KV_FOR_BENCH, "baseline", "NAME", "time this backend in turns with it, for a speedup"},
    {KV_FOR_BENCH, "budget", "SECONDS", "stop then, if the median isn't stable (default 2)"},
    {KV_FOR_BENCH, "warm", NULL, "leave the tensors in the caches"},
    {KV_FOR_BENCH, "name", "NAME", "the job's name, which makes it a case of its own"},
    {KV_FOR_BENCH, "timeout", "SECONDS", "the limit on one call of the kernel (default 30)"},
    {KV_FOR_JUDGING, "tolerance", "RULE", "a name (torch), an atol (1e-5) or limits (ulp=2)"},
    {KV_FOR_JUDGING, "seed", "N", "fixes the inputs; by default a fresh one"},
    {KV_FOR_JUDGING, "label", "KEY=VALUE...", "recorded with the results, such as commit=ab12"},
    {KV_FOR_RUN, "shard", "I/N", "run part I of N, counted from 0"},
    {KV_FOR_RUN, "run-key", "KEY", "shards with one key merge into one run"},
    {KV_FOR_FLAKES, "retry-failed", "N", "rerun a failure up to N times, on the same seed"},
    {KV_FOR_RESULTS, "name", "NAME", "the name of the results in the history"},
    {KV_FOR_RESULTS, "junit", "FILE", "write the results as JUnit XML"},
    {KV_FOR_RESULTS, "push", "URL", "send the results to this central daemon"},
    {KV_FOR_RESULTS, "spool", "DIR", "where unsent results are kept (default: here)"},
    {KV_FOR_RETRY, "retry", "SECONDS", "how long to keep trying a push (default 15)"},
    {KV_FOR_HISTORY, "op", "OP", "only this op"},
    {KV_FOR_HISTORY, "dtype", "DTYPE", "only this dtype"},
    {KV_FOR_HISTORY, "backend", "NAME", "only this backend"},
    {KV_FOR_HISTORY, "host", "NAME", "only this machine"},
    {KV_FOR_HISTORY, "target", "NAME", "only this class of hardware"},
    {KV_FOR_HISTORY, "verdict", "VERDICT", "pass, fail, skip or error"},
    {KV_FOR_HISTORY, "state", "STATE", "such as running, done or incomplete"},
    {KV_FOR_HISTORY, "status", "STATUS", "cases: passing, failing, flaky or intermittent"},
    {KV_FOR_HISTORY, "waived", NULL, "cases: only those whose failures are all waived"},
    {KV_FOR_HISTORY, "unwaived", NULL, "cases: only the others"},
    {KV_FOR_HISTORY, "retired", NULL, "cases: only the retired, which are otherwise hidden"},
    {KV_FOR_HISTORY, "first-bad", "BUILD", "cases: only those that broke with this build"},
    {KV_FOR_HISTORY, "first-slow", "BUILD", "slowdowns: only those that began with this build"},
    {KV_FOR_HISTORY, "case", "HASH", "only this case"},
    {KV_FOR_HISTORY, "run", "ID", "only this run's jobs"},
    {KV_FOR_HISTORY, "name", "NAME", "runs: only those of this name"},
    {KV_FOR_HISTORY, "run-key", "KEY", "runs: only those with this key"},
    {KV_FOR_HISTORY, "label", "KEY=VALUE...", "only with this label"},
    {KV_FOR_HISTORY, "since", "TIME", "a date, an RFC 3339 time, or an age such as -3d"},
    {KV_FOR_HISTORY, "until", "TIME", "the same, for the end"},
    {KV_FOR_HISTORY, "group-by", "KEYS", "counts: op, dtype, backend, host, target, label:KEY"},
    {KV_FOR_HISTORY, "bucket", "day", "counts: one row for each day"},
    {KV_FOR_HISTORY, "baseline", "ID", "changes: the run to compare with"},
    {KV_FOR_HISTORY, "gate", NULL, "changes: exit 1 on a new failure, 2 if incomplete"},
    {KV_FOR_HISTORY, "slowdowns", NULL, "with --gate: exit 1 on a slowdown too"},
    {KV_FOR_HISTORY, "silent-after", "SPAN", "morning, targets: silent after this (default 30h)"},
    {KV_FOR_HISTORY, "withdrawn", NULL, "waivers and the like: only those taken back"},
    {KV_FOR_HISTORY, "limit", "N", "rows to show, up to 1000"},
    {KV_FOR_HISTORY, "cursor", "CURSOR", "go on from an earlier page"},
    {KV_FOR_HISTORY, "csv", NULL, "print CSV"},
    {KV_FOR_RULING, "case", "HASH", "this case"},
    {KV_FOR_WAIVER | KV_FOR_ACCEPTANCE, "op", "OP", "this op"},
    {KV_FOR_WAIVER | KV_FOR_ACCEPTANCE, "dtype", "DTYPE", "this dtype"},
    {KV_FOR_RULING, "backend", "NAME", "only on this backend"},
    {KV_FOR_RULING, "target", "NAME", "only on this class of hardware"},
    {KV_FOR_WAIVER | KV_FOR_RETIREMENT, "host", "NAME", "this machine"},
    {KV_FOR_ACCEPTANCE, "first-slow", "BUILD", "those that began with this build"},
    {KV_FOR_WAIVER, "label", "KEY=VALUE...", "only jobs with this label"},
    {KV_FOR_RULING, "reason", "TEXT", "why; required"},
    {KV_FOR_RULING, "link", "URL", "where to read more, such as a bug report"},
    {KV_FOR_WAIVER, "expires", "WHEN", "a span (30d), a date or a time; required"},
    {KV_FOR_WAIVER, "renew", "ID", "give this waiver a new --expires"},
    {KV_FOR_RULING, "withdraw", "ID", "take this one back"},
    {KV_FOR_SUBMIT, "name", "NAME", "the job's name, which makes it a case of its own"},
    {KV_FOR_SUBMIT, "no-wait", NULL, "print the job's id once it is accepted"},
    {KV_FOR_SHOW, "wait", NULL, "wait until it has finished"},
    {KV_FOR_BACKUP, "force", NULL, "replace the file if it exists"},
    {KV_FOR_BACKUP, "no-tensors", NULL, "leave out uploaded and kept tensors"},
    {KV_FOR_KERNEL, "plugin", "PLUGIN...", "judge [NAME=]PATH[,ARGUMENT]; implies --local"},
    {KV_FOR_KERNEL, "backend", "NAME", "judge this backend of the daemon"},
    {KV_FOR_KERNEL, "plugin-write", "PATH...", "let the plugin write this folder, file or device"},
    {KV_FOR_KERNEL, "plugin-network", NULL, "let the plugin use the network"},
    {KV_FOR_KERNEL, "plugin-memory", "BYTES", "the plugin's memory (default: half the machine's)"},
    {KV_FOR_KERNEL, "plugin-unconfined", NULL, "give the plugin all your rights"},
    {KV_FOR_EXEC, "exec", "COMMAND", "judge a shell command, run on {dir} for each case"},
    {KV_FOR_EXEC, "timeout", "SECONDS", "the limit on one call of the kernel (default 30)"},
    {KV_FOR_SERVER, "server", "URL", "the daemon (default: KEVAL_SERVER, or localhost)"},
    {KV_FOR_SERVER, "cacert", "FILE", "trust this certificate (default: KEVAL_CACERT)"},
    {KV_FOR_LOCAL, "local", NULL, "start a private daemon for this command"},
    {KV_FOR_LOCAL, "db", "FILE", "keep the private daemon's history; implies --local"},
    {KV_FOR_MACHINE, "target", "NAME", "the private daemon's class of hardware"},
    {KV_FOR_MACHINE, "host-name", "NAME", "its machine's name"},
    {KV_FOR_MACHINE, "threads", "N", "its worker threads"},
    {KV_FOR_MACHINE, "memory-limit", "BYTES", "its memory for tensors"},
    {KV_FOR_JSON, "json", NULL, "print the API's JSON"},
};
enum { ENTRY_COUNT = sizeof entries / sizeof *entries, FIRST_CODE = 256 };

static bool repeats(const option_entry *entry) {
    return entry->value && strstr(entry->value, "...");
}

static _Noreturn void print_help(const kv_command *command) {
    printf("Usage: keval %s [OPTION]... %s\n\n%s\nOptions (... marks those that repeat):\n",
           command->name, command->operands, command->help);
    for (const option_entry *entry = entries; entry < entries + ENTRY_COUNT; entry++)
        if (entry->group & command->groups)
            printf("  --%s %-*s %s\n", entry->name, 22 - (int)strlen(entry->name),
                   entry->value ? entry->value : "", entry->help);
    printf("  --%-23s %s\n", "help", "print this");
    kv_finish(KV_EXIT_PASS);
}

static _Noreturn void refuse_option(const kv_command *command, const char *word) {
    if (optopt >= FIRST_CODE) {
        const option_entry *entry = &entries[optopt - FIRST_CODE];
        kv_die("--%s %s", entry->name, entry->value ? "needs a value" : "takes no value");
    }
    if (optopt)
        kv_die("%s has no option -%c; see keval %s --help", command->name, optopt, command->name);
    char name[64] = "";
    kv_text_append(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    kv_suggestion suggestion = {.typed = name + strspn(name, "-")};
    for (const option_entry *entry = entries; entry < entries + ENTRY_COUNT; entry++)
        if (entry->group & command->groups)
            kv_suggestion_offer(&suggestion, entry->name);
    if (!suggestion.nearest)
        kv_die("%s has no option %s; see keval %s --help", command->name, name, command->name);
    kv_die("%s has no option %s; the nearest is --%s. See keval %s --help", command->name, name,
           suggestion.nearest, command->name);
}

/* getopt takes abbreviations, which would make `--input` mean `--inputs`, and which a later
 * release's options could break. */
static bool is_spelt_out(const char *word, const char *name) {
    size_t length = strcspn(word + 2, "=");
    return length == strlen(name);
}

static void record(json_t *options, const option_entry *entry, const char *value) {
    json_t *values = json_object_get(options, entry->name);
    if (values && entry->value && !repeats(entry))
        kv_die("--%s was given twice", entry->name);
    if (!values)
        json_object_set_new(options, entry->name, values = json_array());
    json_array_append_new(values, json_string_nocheck(value ? value : "")); /* paths are bytes */
}

static void read_options(kv_arguments *arguments, int count, char **words) {
    const kv_command *command = arguments->command;
    struct option known[ENTRY_COUNT + 2] = {{"help", no_argument, NULL, 'h'}}, *next = known + 1;
    for (int i = 0; i < ENTRY_COUNT; i++)
        if (entries[i].group & command->groups)
            *next++ =
                (struct option){entries[i].name, entries[i].value != NULL, NULL, FIRST_CODE + i};
    opterr = 0;
    for (int code; optopt = 0, (code = getopt_long(count, words, "h", known, NULL)) != -1;) {
        if (code == 'h')
            print_help(command);
        const char *word = words[optind - 1 - (optarg == words[optind - 1])];
        if (code < FIRST_CODE || !is_spelt_out(word, entries[code - FIRST_CODE].name))
            refuse_option(command, word);
        record(arguments->options, &entries[code - FIRST_CODE], optarg);
    }
}

static void look_for_help(const kv_command *command, int count, char **words) {
    for (int i = 1; i < count; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            print_help(command);
}

kv_arguments kv_arguments_parse(const kv_command *command, int count, char **words) {
    kv_arguments arguments = {.command = command, .options = json_object()};
    if (command->groups & KV_PASSES_ON)
        look_for_help(command, count, words);
    else
        read_options(&arguments, count, words);
    arguments.operands = words + optind;
    arguments.operand_count = count - optind;
    if (arguments.operand_count < command->least)
        kv_die("%s needs %s; see keval %s --help", command->name, command->operands, command->name);
    if (arguments.operand_count > command->most)
        kv_die("unexpected argument \"%s\"; see keval %s --help", arguments.operands[command->most],
               command->name);
    return arguments;
}

bool kv_option_takes_value(const char *name) {
    for (const option_entry *entry = entries; entry < entries + ENTRY_COUNT; entry++)
        if (strcmp(entry->name, name) == 0)
            return entry->value != NULL;
    return false;
}

const char *kv_option_at(const kv_arguments *arguments, const char *name, size_t index) {
    return json_string_value(json_array_get(json_object_get(arguments->options, name), index));
}

const char *kv_option(const kv_arguments *arguments, const char *name) {
    return kv_option_at(arguments, name, 0);
}

json_t *kv_option_words(const kv_arguments *arguments, const char *name) {
    json_t *words = json_array();
    const char *value;
    for (size_t i = 0; (value = kv_option_at(arguments, name, i)); i++) {
        char *copy = kv_duplicate(value), *rest;
        if (!value[strspn(value, ", ")])
            kv_die("--%s needs a value", name);
        for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
            json_array_append_new(words, kv_typed_string(word));
        free(copy);
    }
    return words;
}

void kv_set_from_option(json_t *object, const char *field, const kv_arguments *arguments,
                        const char *option) {
    if (kv_option(arguments, option))
        json_object_set_new(object, field, kv_typed_string(kv_option(arguments, option)));
}

double kv_option_number(const kv_arguments *arguments, const char *name, double fallback) {
    const char *text = kv_option(arguments, name);
    if (!text)
        return fallback;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number) || number < 0)
        kv_die("--%s needs a number from 0 up, not \"%s\"", name, text);
    return number;
}
