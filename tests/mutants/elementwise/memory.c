/* Kernels that get every value right on a first call into zeroed memory, and are still wrong. */
#include "tests/mutants/elementwise/mutants.h"

#include "kernels/tensor/convert.h"

#include <math.h>

/* Where a packed tensor's element would lie, even one outside it. NULL for other layouts. */
static char *packed_at(const sound_task *task, const kv_view *view, int64_t index) {
    if (!task->count || !kv_layout_is_packed(&view->layout))
        return NULL;
    return (char *)view->storage + index * (int64_t)kv_dtypes[view->dtype].size;
}

static int run_and_zero(const sound_task *task, const kv_view *view, int64_t first, int64_t end) {
    sound_run(task);
    char *start = packed_at(task, view, first);
    if (start)
        memset(start, 0, (end - first) * kv_dtypes[view->dtype].size);
    return KEVAL_OK;
}

static int run_and_read(const sound_task *task, int64_t index) {
    volatile char *element = packed_at(task, &task->inputs[0], index);
    if (element)
        (void)*element;
    sound_run(task);
    return KEVAL_OK;
}

static int64_t whole_vectors(const sound_task *task) {
    return kv_divide_up(task->count, LANES) * LANES;
}

static int unmasked_store(sound_task *task) {
    return run_and_zero(task, &task->output, task->count, whole_vectors(task));
}

static int writes_before_start(sound_task *task) {
    return run_and_zero(task, &task->output, -1, 0);
}

static int writes_far_past_end(sound_task *task) {
    return run_and_zero(task, &task->output, task->count + 100000, task->count + 100001);
}

static int pads_its_input(sound_task *task) {
    return run_and_zero(task, &task->inputs[0], task->count, whole_vectors(task));
}

static int input_as_scratch(sound_task *task) {
    return run_and_zero(task, &task->inputs[task->input_count - 1], task->count - 1, task->count);
}

static int unmasked_load(sound_task *task) {
    return run_and_read(task, whole_vectors(task) - 1);
}

static int reads_before_start(sound_task *task) {
    return run_and_read(task, -1);
}

/* A blend with what was there: no byte changes, but the store may fault or race. */
static int rewrites_past_end(sound_task *task) {
    volatile char *last = packed_at(task, &task->output, whole_vectors(task) - 1);
    sound_run(task);
    if (last)
        *last = *last;
    return KEVAL_OK;
}

static int clears_padding(sound_task *task) {
    if (task->count)
        memset(task->output.storage, 0,
               task->output.layout.storage * kv_dtypes[task->output.dtype].size);
    sound_run(task);
    return KEVAL_OK;
}

/* A do-while loop stores once even when there is nothing to do. */
static int writes_when_empty(sound_task *task) {
    if (!task->count)
        *(char *)task->output.storage = 0;
    sound_run(task);
    return KEVAL_OK;
}

static void output_times_zero(sound_element *e) {
    e->real += 0 * kv_view_get(&e->task->output, e->index).real;
}

static void ors_into_output(sound_element *e) {
    e->integer |= kv_view_get(&e->task->output, e->index).integer;
}

/* Zero results are never stored, as if the output came zeroed. */
static void zeros_not_stored(sound_element *e) {
    kv_number before = kv_view_get(&e->task->output, e->index);
    e->real = e->real == 0 ? before.real : e->real;
    e->integer = e->integer == 0 ? before.integer : e->integer;
}

static void nans_not_stored(sound_element *e) {
    if (isnan(e->real))
        e->real = kv_view_get(&e->task->output, e->index).real;
}

/* Takes a call like the last one to be done already. */
static int skips_repeated_call(sound_task *task) {
    static uint64_t last_seed;
    static int64_t last_count = -1;
    if (task->count != last_count || task->call->seed != last_seed)
        sound_run(task);
    last_count = task->count;
    last_seed = task->call->seed;
    return KEVAL_OK;
}

static void parameter_cached(sound_task *task) {
    static keval_param first;
    if (!first.name)
        first = task->params[0];
    task->params[0] = first;
}

/* Within the tolerance on every call, but not the same twice. */
static void jitters(sound_element *e) {
    static bool odd_call;
    odd_call ^= e->index == 0;
    if (odd_call && isnormal((float)e->real) && fabs(e->real) < 1e30)
        e->real += kv_ulp(e->task->output.dtype, e->real);
}

const mutant memory_mutants[] = {{"unmasked_store", .run = unmasked_store},
                                 {"writes_before_start", .run = writes_before_start},
                                 {"writes_far_past_end", .run = writes_far_past_end},
                                 {"pads_its_input", .run = pads_its_input},
                                 {"input_as_scratch", .run = input_as_scratch},
                                 {"unmasked_load", .run = unmasked_load},
                                 {"reads_before_start", .run = reads_before_start},
                                 {"rewrites_past_end", .run = rewrites_past_end},
                                 {"clears_padding", .run = clears_padding},
                                 {"writes_when_empty", .run = writes_when_empty},
                                 {"output_times_zero", .spoil = output_times_zero},
                                 {"ors_into_output", .spoil = ors_into_output},
                                 {"zeros_not_stored", .spoil = zeros_not_stored},
                                 {"nans_not_stored", .spoil = nans_not_stored},
                                 {"skips_repeated_call", .run = skips_repeated_call},
                                 {"parameter_cached", .alter = parameter_cached},
                                 {"jitters", .spoil = jitters},
                                 {0}};
