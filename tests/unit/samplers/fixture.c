#include "tests/unit/samplers/fixture.h"

#include "daemon/base/memory.h"

#include <criterion/criterion.h>
#include <string.h>

/* A double can't hold the low bits of a draw from a very wide range. */
static kv_number draw(drawing *call) {
    if (call->op != RANDINT || call->b - call->a <= 0x1p40)
        return kv_number_real(float24(call));
    uint64_t low = (uint64_t)kv_number_real(call->a).integer;
    uint64_t range = (uint64_t)kv_number_real(call->b).integer - low;
    __uint128_t scaled = (__uint128_t)counter_word(call->seed, (uint64_t)call->index) * range;
    return kv_number_integer((int64_t)(low + (uint64_t)(scaled >> 64)));
}

static char *element(const sample *drawn, int64_t index) {
    return (char *)drawn->view.storage + (size_t)index * kv_dtypes[drawn->view.dtype].size;
}

sample draw_sample(sampler_op op, kv_dtype dtype, double a, double b, int64_t count,
                   uint64_t seed) {
    sample drawn = {.spec = {.op = kv_op_find(sampler_names[op]),

                             .params = {kv_number_real(a), kv_number_real(b)}},
                    .output = {.dtype = dtype, .shape = {1, {count}}},
                    .count = count};
    if (op == RANDINT) /* validation gives it an int64 */
        drawn.spec.params[1] = kv_number_integer(drawn.spec.params[1].integer);
    drawn.law = kv_law_make(drawn.spec.op->sampler, dtype, drawn.spec.params);
    drawn.view = (kv_view){dtype, kv_layout_contiguous(&drawn.output.shape),
                           kv_allocate((size_t)count, kv_dtypes[dtype].size)};
    drawing call = {.op = op, .dtype = dtype, .a = a, .b = b, .seed = seed, .count = count};
    for (; call.index < count; call.index++)
        kv_number_store(dtype, draw(&call), element(&drawn, call.index));
    return drawn;
}

void set_draw(const sample *drawn, int64_t index, double value) {
    kv_number_store(drawn->view.dtype, kv_number_real(value), element(drawn, index));
}

void copy_draws(const sample *drawn, int64_t to, int64_t from, int64_t count) {
    memmove(element(drawn, to), element(drawn, from),
            (size_t)count * kv_dtypes[drawn->view.dtype].size);
}

kv_result judge_sample(const sample *drawn, const sample *next, kv_executor *executor) {
    kv_limits limits = {.alpha = kv_given(1e-6), .tests = KV_SAMPLER_TESTS};
    kv_spec spec = drawn->spec;
    spec.outputs = (kv_tensor_spec *)&drawn->output;
    kv_battery *battery = kv_battery_new(&spec, &limits, executor);
    kv_result result = {0};
    kv_error error;
    cr_assert(kv_battery_judge(battery, &drawn->view, &result, &error));
    cr_assert(!next || kv_battery_judge_next_seed(battery, &next->view, &result, &error));
    kv_battery_free(battery);
    return result;
}
