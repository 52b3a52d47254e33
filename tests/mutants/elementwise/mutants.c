#include "tests/mutants/elementwise/mutants.h"

#include <stdio.h>
#include <string.h>

static const mutant *find(const char *name) {
    const mutant *lists[] = {value_mutants, indexing_mutants, memory_mutants, sound_variants,
                             gpu_kernels};
    for (size_t i = 0; i < sizeof lists / sizeof(void *); i++)
        for (const mutant *kernel = lists[i]; kernel->name; kernel++)
            if (strcmp(kernel->name, name) == 0)
                return kernel;
    return NULL;
}

int keval_run_v1(keval_call *call) {
    const mutant *kernel = find(call->argument);
    if (!kernel) {
        snprintf(call->message, sizeof call->message, "no kernel is named %s", call->argument);
        return KEVAL_UNAVAILABLE;
    }
    sound_task task;
    if (!sound_task_from(call, &task))
        return KEVAL_UNSUPPORTED;
    if (kernel->run)
        return kernel->run(&task);
    if (kernel->alter)
        kernel->alter(&task);
    sound_run_range(&task, 0, task.count, kernel->spoil);
    return KEVAL_OK;
}
