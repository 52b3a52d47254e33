#include "tests/unit/samplers/fixture.h"
#include "tests/unit/serial_executor.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NULL expects no diagnosis. Frees the samples. */
static kv_result expect_diagnosis(const sample *drawn, const sample *next, const char *kind) {
    kv_result result = judge_sample(drawn, next, serial_executor());
    bool failed = false;
    for (kv_check check = KV_CHECK_SUPPORT; check <= KV_CHECK_SEEDING; check++)
        failed |= result.checks[check] == KV_FAILED;
    cr_expect(kind ? failed && kv_result_diagnosis(&result, kind) && result.diagnosis_count == 1
                   : !failed && result.diagnosis_count == 0,
              "%s %s of %d wants %s: %s; %s", drawn->spec.op->name,
              kv_dtypes[drawn->view.dtype].name, (int)drawn->count, kind ? kind : "a pass",
              result.diagnoses[0].detail, result.diagnoses[1].detail);
    free(drawn->view.storage);
    free(next ? next->view.storage : NULL);
    return result;
}

static void expect_sound(sampler_op op, kv_dtype dtype, double a, double b, int64_t count) {
    sample drawn = draw_sample(op, dtype, a, b, count, 2 * (uint64_t)count);
    sample next = draw_sample(op, dtype, a, b, count, 2 * (uint64_t)count + 1);
    expect_diagnosis(&drawn, &next, NULL);
}

Test(battery, tiny_samples_pass) {
    for (int64_t count = 1; count < 70; count++) {
        expect_sound(EXPONENTIAL, KV_FLOAT32, 1, 0, count);
        expect_sound(UNIFORM, KV_BFLOAT16, 0, 1, count);
        expect_sound(BERNOULLI, KV_BOOL, 0.5, 0, count);
    }
}

Test(battery, an_empty_sample_passes_no_check) {
    sample drawn = draw_sample(NORMAL, KV_FLOAT32, 0, 1, 0, 1),
           next = draw_sample(NORMAL, KV_FLOAT32, 0, 1, 0, 2);
    kv_result result = expect_diagnosis(&drawn, &next, NULL);
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        cr_expect_neq(result.checks[check], KV_PASSED);
    cr_expect(isnan(result.sample.ks.p_value));
}

Test(battery, sound_samples_pass_where_rounding_is_severe) {
    static const struct {
        sampler_op op;
        kv_dtype dtype;
        double a, b;
    } cases[] = {{EXPONENTIAL, KV_FLOAT16, 1e-5, 0},   {EXPONENTIAL, KV_FLOAT16, 1e7, 0},
                 {EXPONENTIAL, KV_FLOAT16, 1e-30, 0},  {EXPONENTIAL, KV_FLOAT16, 1e30, 0},
                 {EXPONENTIAL, KV_FLOAT32, 1e-38, 0},  {NORMAL, KV_FLOAT32, 1000.1, 1e-4},
                 {NORMAL, KV_BFLOAT16, 1000, 1},       {NORMAL, KV_FLOAT16, 0, 5e4},
                 {LOG_NORMAL, KV_FLOAT32, 30.1, 1e-4}, {LOG_NORMAL, KV_FLOAT32, 0, 60},
                 {LOG_NORMAL, KV_FLOAT16, 0, 10},      {CAUCHY, KV_FLOAT16, 0, 1000},
                 {UNIFORM, KV_BFLOAT16, 0.1, 0.7},     {UNIFORM, KV_FLOAT16, 1000, 1001},
                 {UNIFORM, KV_FLOAT32, 1e6, 1e6 + 1},  {BERNOULLI, KV_FLOAT16, 1e-9, 0},
                 {BERNOULLI, KV_UINT8, 0.9999, 0},     {GEOMETRIC, KV_FLOAT16, 1e-5, 0},
                 {GEOMETRIC, KV_INT64, 1e-12, 0},      {GEOMETRIC, KV_INT32, 1, 0},
                 {RANDINT, KV_INT8, -128, 128},        {RANDINT, KV_INT16, 7, 8},
                 {RANDINT, KV_INT64, -0x1p63, 0x1p63}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_sound(cases[i].op, cases[i].dtype, cases[i].a, cases[i].b, 60000);
}

Test(battery, one_bad_draw_is_named_and_located) {
    static const struct {
        sampler_op op;
        kv_dtype dtype;
        double a, b, value;
        const char *kind;
    } cases[] = {{EXPONENTIAL, KV_FLOAT32, 1, 0, INFINITY, "infinity_drawn"},
                 {EXPONENTIAL, KV_FLOAT16, 1, 0, INFINITY, "infinity_drawn"},
                 {NORMAL, KV_FLOAT64, 0, 1, -INFINITY, "infinity_drawn"},
                 {CAUCHY, KV_BFLOAT16, 0, 1, INFINITY, "infinity_drawn"},
                 {EXPONENTIAL, KV_FLOAT64, 1, 0, -1e-300, "outside_support"},
                 {CAUCHY, KV_FLOAT16, 0, 1, -NAN, "nan_drawn"},
                 {UNIFORM, KV_BFLOAT16, 0, 1, 1, "excluded_bound"},
                 {RANDINT, KV_INT32, -5, 5, 5, "excluded_bound"},
                 {BERNOULLI, KV_FLOAT32, 0.5, 0, 0.5, "outside_support"},
                 {BERNOULLI, KV_UINT8, 1, 0, 0, "outside_support"},
                 {GEOMETRIC, KV_FLOAT32, 0.5, 0, 2.5, "outside_support"},
                 {GEOMETRIC, KV_FLOAT64, 0.5, 0, NAN, "nan_drawn"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sample drawn = draw_sample(cases[i].op, cases[i].dtype, cases[i].a, cases[i].b, 5000, i);
        set_draw(&drawn, 4321, cases[i].value);
        kv_result result = expect_diagnosis(&drawn, NULL, cases[i].kind);
        cr_expect_eq(result.checks[KV_CHECK_SUPPORT], KV_FAILED);
        cr_expect_eq(result.sample.outside_support, 1);
        cr_expect(result.worst_count == 1 && result.worst[0].index.extents[0] == 4321);
    }
}

Test(battery, an_impossible_draw_fails_but_a_24_bit_extreme_passes) {
    sample drawn = draw_sample(EXPONENTIAL, KV_FLOAT32, 1, 0, 5000, 1);
    set_draw(&drawn, 7, 60);
    expect_diagnosis(&drawn, NULL, "heavy_tail");
    drawn = draw_sample(CAUCHY, KV_FLOAT64, 0, 1, 5000, 1);
    set_draw(&drawn, 7, tan(-M_PI / 2));
    expect_diagnosis(&drawn, NULL, NULL);
}

Test(battery, a_repeat_is_found_at_any_distance_and_alignment) {
    static const struct {
        sampler_op op;
        kv_dtype dtype;
        double a, b;
        int64_t count, length;
    } cases[] = {
        {EXPONENTIAL, KV_FLOAT32, 1, 0, 20000, 4},  {NORMAL, KV_BFLOAT16, 0, 1, 20000, 10},
        {RANDINT, KV_INT8, 0, 100, 20000, 9},       {BERNOULLI, KV_BOOL, 0.5, 0, 20000, 60},
        {BERNOULLI, KV_BOOL, 0.02, 0, 20000, 1500}, {UNIFORM, KV_FLOAT64, 0, 1, 300000, 48}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (uint64_t seed = 0; seed < 5; seed++) {
            int64_t count = cases[i].count, length = cases[i].length;
            sample drawn =
                draw_sample(cases[i].op, cases[i].dtype, cases[i].a, cases[i].b, count, seed);
            int64_t from = (int64_t)(counter_word(seed, i) % (uint64_t)(count / 2)) * (seed > 0);
            copy_draws(&drawn, seed % 2 ? from + length : count - length, from, length);
            expect_diagnosis(&drawn, NULL, "repeated_block");
        }
}

Test(battery, the_next_seed_may_share_no_draws) {
    static const int64_t shifts[] = {0, 1, 4099, 19990};
    for (size_t i = 0; i < sizeof shifts / sizeof *shifts; i++) {
        sample drawn = draw_sample(NORMAL, KV_FLOAT32, 0, 1, 20000, 1);
        sample next = draw_sample(NORMAL, KV_FLOAT32, 0, 1, 20000, 2);
        memcpy(next.view.storage, (float *)drawn.view.storage + shifts[i],
               (size_t)(20000 - shifts[i]) * sizeof(float));
        expect_diagnosis(i % 2 ? &drawn : &next, i % 2 ? &next : &drawn,
                         shifts[i] ? "shifted_stream" : "seed_ignored");
    }
}

static bool run_backwards(kv_executor *self, int64_t chunks, kv_chunk_function *function,
                          void *context) {
    (void)self;
    while (chunks-- > 0)
        function(context, chunks);
    return true;
}

Test(battery, figures_do_not_depend_on_the_order_of_chunks) {
    kv_executor backwards = *serial_executor();
    backwards.run = run_backwards;
    sample drawn = draw_sample(NORMAL, KV_FLOAT32, 3, 2, 800000, 1);
    kv_sample_stats a = judge_sample(&drawn, NULL, &backwards).sample;
    kv_sample_stats b = expect_diagnosis(&drawn, NULL, NULL).sample;
    cr_expect(a.mean == b.mean && a.variance == b.variance && a.ks.statistic == b.ks.statistic &&
              a.tails_p_value == b.tails_p_value &&
              a.independence_p_value == b.independence_p_value);
    cr_expect_float_eq(a.mean, a.expected_mean, 0.01);
    cr_expect_float_eq(a.variance, a.expected_variance, 0.03);
}

typedef struct {
    kv_executor executor;
    int runs_left;
} impatient_executor;

static bool is_out_of_runs(kv_executor *self) {
    return ((impatient_executor *)self)->runs_left < 0;
}

static bool run_until_cancelled(kv_executor *self, int64_t chunks, kv_chunk_function *function,
                                void *context) {
    return ((impatient_executor *)self)->runs_left-- > 0 &&
           run_backwards(self, chunks, function, context);
}

Test(battery, cancelling_at_any_step_stops_it) {
    sample drawn = draw_sample(EXPONENTIAL, KV_FLOAT32, 1, 0, 5000, 1);
    drawn.spec.outputs = &drawn.output;
    bool done = false;
    for (int runs = 0; !done; runs++) {
        impatient_executor impatient = {
            {.run = run_until_cancelled, .is_cancelled = is_out_of_runs}, runs};
        kv_battery *battery =
            kv_battery_new(&drawn.spec, &(kv_limits){.alpha = kv_given(1e-6)}, &impatient.executor);
        kv_result result = {0};
        kv_error error;
        done = kv_battery_judge(battery, &drawn.view, &result, &error) &&
               kv_battery_judge_next_seed(battery, &drawn.view, &result, &error);
        cr_assert_eq(done, !is_out_of_runs(&impatient.executor));
        kv_battery_free(battery);
    }
    free(drawn.view.storage);
}

Test(battery, needs_under_a_sixteenth_of_the_sample_plus_48_mib) {
    for (int bits = 0; bits <= 34; bits++)
        for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++) {
            int64_t count = (int64_t)1 << bits;
            kv_spec spec = {.outputs = &(kv_tensor_spec){.dtype = dtype, .shape = {1, {count}}}};
            cr_assert_lt(kv_battery_footprint(&spec),
                         (uint64_t)count * kv_dtypes[dtype].size / 16 + (48 << 20), "2^%d %s", bits,
                         kv_dtypes[dtype].name);
        }
}
