#include "tests/mutants/paths/paths.h"

#include <stdlib.h>

static const path *find(const char *name, size_t length) {
    const path *lists[] = {shape_paths, history_paths, storage_paths, ranking_paths,
                           statistic_paths};
    for (size_t i = 0; i < sizeof lists / sizeof(void *); i++)
        for (const path *each = lists[i]; each->name; each++)
            if (strlen(each->name) == length && strncmp(each->name, name, length) == 0)
                return each;
    return NULL;
}

int keval_run_v1(keval_call *call) {
    size_t length = strcspn(call->argument, ":");
    const path *found = find(call->argument, length);
    int numbers[MOST_NUMBERS] = {0};
    char *rest = (char *)call->argument + length;
    for (int i = 0; i < MOST_NUMBERS && *rest == ':'; i++)
        numbers[i] = (int)strtol(rest + 1, &rest, 10);
    return found ? found->run(call, numbers) : KEVAL_UNAVAILABLE;
}
