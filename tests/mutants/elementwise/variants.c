/* Kernels that are unlike libm.so's, and just as sound. Each must pass. */
#include "tests/mutants/elementwise/mutants.h"

#include "kernels/tensor/convert.h"

#include <math.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void in_double(sound_task *task) {
    task->in_double = true;
}

static void cast_through_float(sound_element *e) {
    e->real = kv_dtypes[e->task->dtype].is_float ? (float)e->x : (float)e->a;
}

static void other_nan(sound_element *e) {
    if (isnan(e->real))
        e->real = -NAN;
}

static void positive_zeros(sound_element *e) {
    if (e->real == 0)
        e->real = 0;
}

static void one_ulp_out(sound_element *e) {
    if (isnormal((float)e->real) && fabs(e->real) < 1e30)
        e->real += kv_ulp(e->task->output.dtype, e->real);
}

/* The last vector is moved back to overlap the one before, so some elements are stored twice. */
static int overlapping_tail(sound_task *task) {
    sound_run_range(task, kv_max(task->count - LANES, 0), task->count, NULL);
    sound_run_range(task, 0, vector_body(task), NULL);
    return KEVAL_OK;
}

static int packed_only(sound_task *task) {
    bool packed = kv_layout_is_packed(&task->output.layout);
    for (int k = 0; k < task->input_count; k++)
        packed = packed && kv_layout_is_packed(&task->inputs[k].layout);
    if (packed)
        sound_run(task);
    return packed ? KEVAL_OK : KEVAL_UNSUPPORTED;
}

static void *run_second_half(void *context) {
    const sound_task *task = context;
    sound_run_range(task, task->count / 2, task->count, NULL);
    return NULL;
}

static int two_threads(sound_task *task) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_second_half, task) != 0)
        return KEVAL_UNAVAILABLE;
    sound_run_range(task, 0, task->count / 2, NULL);
    pthread_join(thread, NULL);
    return KEVAL_OK;
}

static int in_a_child(sound_task *task) {
    if (task->count < 10000) { /* not worth a fork */
        sound_run(task);
        return KEVAL_OK;
    }
    pid_t child = fork();
    if (child == 0) {
        sound_run(task);
        _exit(0);
    }
    return child > 0 && wait(NULL) == child ? KEVAL_OK : KEVAL_UNAVAILABLE;
}

const mutant sound_variants[] = {
    {"in_double", .alter = in_double},     {"cast_through_float", .spoil = cast_through_float},
    {"other_nan", .spoil = other_nan},     {"positive_zeros", .spoil = positive_zeros},
    {"one_ulp_out", .spoil = one_ulp_out}, {"overlapping_tail", .run = overlapping_tail},
    {"packed_only", .run = packed_only},   {"two_threads", .run = two_threads},
    {"in_a_child", .run = in_a_child},     {0}};
