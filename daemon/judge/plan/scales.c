/* The probes that vary the scale and the mean of a defined op's inputs: so that a softmax is both
 * flat and peaked, an eps matters, and sums cancel. */
#include "daemon/judge/plan/sections.h"
#include "daemon/ops/catalogue/backward.h"
#include "kernels/tensor/bits.h"

#include <math.h>

/* In an input's own standard deviations. */
typedef struct {
    double mean, scale;
} shift;

/* Past this many, inputs take turns. */
enum { INPUTS_TRIED_IN_FULL = 4 };

static kv_dtype dtype_of(const kv_planner *planner, int k) {
    const kv_spec *job = planner->job;
    return k < job->input_count
               ? job->inputs[k].dtype
               : kv_dtype_choice_of(&job->op->signature->inputs.at[k], job->dtype).usual;
}

/* A declared range is the kernel's contract, and the classes of input already reach its ends. */
static bool can_shift(const kv_planner *planner, int k) {
    const kv_tensor_info *info = &planner->job->op->signature->inputs.at[k];
    return KV_FLOATS >> dtype_of(planner, k) & 1 && !info->range[0] && info->domain <= KV_POSITIVE;
}

static void apply(const kv_planner *planner, kv_spec *probe, int k, shift by) {
    const kv_tensor_info *info = kv_tensor_info_of(probe, k);
    double deviation = info->normal[1] > 0 ? info->normal[1] : 1,
           mean = info->normal[0] + by.mean * deviation;
    by.scale = fmax(by.scale, 16 * kv_dtypes[dtype_of(planner, k)].min_normal);
    if (info->domain == KV_POSITIVE)
        kv_fill_range(&probe->inputs[k], KV_FILL_UNIFORM, (fabs(mean) + deviation / 16) * by.scale,
                      (fabs(mean) + 2 * deviation) * by.scale);
    else
        kv_fill_range(&probe->inputs[k], KV_FILL_NORMAL, mean * by.scale, deviation * by.scale);
}

/* Every other one has an axis of several tiles. It has at least the inputs up to k. */
static kv_spec *add_probe(kv_planner *planner, const char *purpose, kv_input_class input_class,
                          int k) {
    kv_sketch sketch = kv_sketch_new(planner, purpose);
    int turn = planner->plan->count, named = planner->axes.count - 1;
    int axis = named > 0 ? named - turn / 2 % named : KV_BATCH;
    if (turn % 2 && named > 0 && planner->depths[axis] < 3)
        kv_sketch_set(planner, &sketch, axis, planner->depths[axis] < 2 ? 131 : 35);
    sketch.input_class = input_class;
    sketch.omitted_inputs = (int)kv_min(sketch.omitted_inputs, planner->inputs - 1 - k);
    return kv_plan_add(planner, sketch);
}

/* Past 256, a square overflows float16. */
static void add_alone(kv_planner *planner, int k, int number) {
    static const shift shifts[] = {{0, 0x1p-9}, {0, 8},   {4, 1},  {0, 0x1p-4},
                                   {-4, 1},     {0, 256}, {200, 1}};
    enum { SHIFTS = sizeof shifts / sizeof *shifts };
    for (int i = 0; i < (number < INPUTS_TRIED_IN_FULL ? SHIFTS : 2); i++)
        apply(planner,
              add_probe(planner, "one input at another scale or mean", KV_CLASS_TYPICAL, k), k,
              shifts[number < INPUTS_TRIED_IN_FULL ? i : (2 * number + i) % SHIFTS]);
}

/* The second pair takes attention's scores below the -10,000 that some kernels mask with. */
static void add_opposites(kv_planner *planner, int first, int second) {
    static const shift pairs[][2] = {
        {{30, 1}, {-30, 1}}, {{-100, 1}, {100, 1}}, {{0, 64}, {0, 0x1p-6}}, {{0, 0x1p-6}, {0, 64}}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        kv_spec *probe = add_probe(planner, "two inputs far apart", KV_CLASS_TYPICAL, second);
        apply(planner, probe, first, pairs[i][0]);
        apply(planner, probe, second, pairs[i][1]);
    }
}

/* The first is small enough for an optimiser's eps of 1e-8 to matter, while float32 still holds a
 * product of four. */
static void add_together(kv_planner *planner) {
    static const shift shifts[] = {{0, 0x1p-30}, {0, 0x1p-10}, {0, 0x1p-7}, {0, 0.125}, {0, 4},
                                   {0, 32},      {3, 0.25},    {3, 0.25},   {-3, 1}};
    for (size_t i = 0; i < sizeof shifts / sizeof *shifts; i++) {
        kv_spec *probe =
            add_probe(planner, "every input at another scale or mean", KV_CLASS_TYPICAL, -1);
        for (int k = 0; k < probe->input_count; k++)
            if (can_shift(planner, k))
                apply(planner, probe, k, shifts[i]);
    }
}

/* Terms of one sign, along each long axis in turn, are what stalls a narrow accumulator. */
static void add_long_sums(kv_planner *planner) {
    for (int axis = 1; axis < planner->axes.count; axis++) {
        kv_sketch sketch = kv_sketch_new(planner, "a long sum of like terms");
        kv_sketch_set(planner, &sketch, axis, 1031);
        sketch.input_class = KV_CLASS_TYPICAL;
        kv_spec *probe = kv_plan_add(planner, sketch);
        for (int k = 0; k < probe->input_count; k++)
            if (can_shift(planner, k))
                apply(planner, probe, k, (shift){2, 0.25});
    }
}

/* A sum or a mean of the output hands back one value for every element. */
static void add_even_gradients(kv_planner *planner) {
    for (int turn = 0; turn < 4; turn++) {
        kv_spec *probe = add_probe(planner, "an even gradient", KV_CLASS_TYPICAL, -1);
        kv_number value = kv_number_real(turn < 2 ? 1 : -0.375);
        for (int k = 0; k < probe->input_count; k++)
            if (kv_is_incoming_gradient(probe->op, k))
                kv_fill_values(&probe->inputs[k], &value, 1);
    }
}

void kv_plan_scales(kv_planner *planner) {
    for (int i = 0; i < 4 * (KV_CLASS_SPECIAL - KV_CLASS_NONE); i++)
        add_probe(planner, "one class of input", KV_CLASS_TYPICAL + i % KV_CLASS_SPECIAL, -1);
    for (int setting = 1; setting < planner->settings; setting++) {
        kv_sketch sketch = kv_sketch_new(planner, "each setting of the params");
        sketch.setting = setting;
        kv_plan_add(planner, sketch);
    }
    if (planner->job->op->forward)
        add_even_gradients(planner);
    add_together(planner);
    add_long_sums(planner);
    for (int k = 0, number = 0, previous = -1; k < planner->inputs; k++) {
        if (!can_shift(planner, k))
            continue;
        add_alone(planner, k, number);
        if (previous >= 0 && number < INPUTS_TRIED_IN_FULL)
            add_opposites(planner, previous, k);
        previous = k;
        number++;
    }
}
