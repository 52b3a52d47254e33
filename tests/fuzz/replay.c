/* Each target on its seeds and on fixed mutations of them, with any compiler. */
#include "tests/fuzz/targets.h"

#include "daemon/base/memory.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MUTANTS_PER_SEED = 1500, MAX_INPUT = 8192 };

typedef struct {
    size_t size;
    char bytes[MAX_INPUT];
} input;

static size_t below(size_t end) {
    static unsigned short state[3];
    return (size_t)nrand48(state) % end;
}

/* Replaces a short span with a token, a random byte or a piece of the input itself. */
static void mutate(input *data) {
    static const char *const tokens[] = {
        "",  "0",  "-1", "-0",    "null", "[]",      "{}",   "\"\"", "\"*\"",
        ",", "\n", "\"", "1e308", "true", "\"nan\"", "\xff", "[[]]", "9223372036854775807"};
    char piece[32] = {(char)below(256)};
    size_t at = below(data->size + 1), length = 1, from = below(data->size + 1);
    size_t removed = below(1 + (data->size - at < 4 ? data->size - at : 4));
    if (below(2)) {
        length = (size_t)(stpcpy(piece, tokens[below(sizeof tokens / sizeof *tokens)]) - piece);
    } else if (below(2)) {
        length = below(1 + (data->size - from < sizeof piece ? data->size - from : sizeof piece));
        memcpy(piece, data->bytes + from, length);
    }
    memmove(data->bytes + at + length, data->bytes + at + removed, data->size - at - removed);
    memcpy(data->bytes + at, piece, length);
    data->size += length - removed;
}

static void replay(const kv_fuzz_target *target, const char *path) {
    input seed;
    FILE *file = fopen(path, "rb");
    cr_assert(file, "can't open %s", path);
    seed.size = fread(seed.bytes, 1, MAX_INPUT / 2, file);
    cr_assert(feof(file), "%s is too long for a seed", path);
    fclose(file);
    for (int i = 0; i <= MUTANTS_PER_SEED; i++) {
        input data = seed;
        for (size_t edits = i ? 1 + below(2) : 0; edits > 0; edits--)
            mutate(&data);
        char *exact = memcpy(kv_allocate(data.size, 1), data.bytes, data.size); /* shows overruns */
        target->run(exact, data.size);
        free(exact);
    }
}

Test(fuzz, seeds_and_their_mutations) {
    int folder_length = (int)(strlen(__FILE__) - strlen("replay.c"));
    for (const kv_fuzz_target *target = kv_fuzz_targets; target->name; target++) {
        char *pattern = kv_format("%.*sseeds/%s/*", folder_length, __FILE__, target->name);
        glob_t seeds;
        cr_assert_eq(glob(pattern, 0, NULL, &seeds), 0, "no seeds at %s", pattern);
        for (size_t i = 0; i < seeds.gl_pathc; i++)
            replay(target, seeds.gl_pathv[i]);
        globfree(&seeds);
        free(pattern);
    }
}
