/* The samplers' source of bits and their bounds. The probe plans test their distributions. */
#include "tests/unit/builtin/fixture.h"

#include <Random123/philox.h>
#include <math.h>

enum { DRAWS = 65536 + 777 };

/* Over all of int32, randint is the stream's words less 2^31. */
Test(samplers, bits_are_those_of_random123) {
    const philox4x32_key_t key = {{0xfffffff7, 0x89abcdef}};
    kv_view out = new_vector(KV_INT32, DRAWS);
    FOR_EACH_ISA(isa) {
        run_kernel(isa, (kernel_call){"randint", .output = &out,
                                      .params = {{"low", -0x1p31, INT32_MIN},
                                                 {"high", 0x1p31, INT32_MAX + 1L}},
                                      .seed = 0x89abcdeffffffff7});
        for (uint32_t i = 0; i < DRAWS; i++) {
            uint32_t word = philox4x32((philox4x32_ctr_t){{i / 4}}, key).v[i % 4];
            if (kv_view_get(&out, i).integer != (int64_t)word + INT32_MIN)
                cr_assert_fail("word %u on %s", i, isa->name);
        }
    }
}

Test(samplers, an_element_depends_on_its_index_alone) {
    kv_view whole = new_vector(KV_FLOAT32, 1000);
    kv_view tile =
        new_tensor(KV_FLOAT32, kv_layout_tile(&(kv_shape){2, {25, 21}}, &(kv_shape){2, {32, 32}}));
    FOR_EACH_ISA(isa) {
        kernel_call call = {"normal", .output = &whole, .params = {{"mean", 0, 0}, {"std", 1, 1}}};
        run_kernel(isa, call);
        call.output = &tile;
        run_kernel(isa, call);
        for (int i = 0; i < elements_of(&tile); i++)
            cr_assert_eq(get_real(&tile, i), get_real(&whole, i));
    }
}

Test(samplers, uniform_keeps_within_bounds_that_the_dtype_lacks) {
    for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++) {
        double step = kv_dtypes[dtype].epsilon, most = kv_dtypes[dtype].max_finite;
        const double ranges[][2] = {
            {0, 1}, {1 + step / 4, 1 + 4 * step}, {-0.7, -0.1}, {-most, most}};
        kv_view out = new_vector(dtype, 5000);
        for (int r = 0; r < COUNT_OF(ranges); r++)
            FOR_EACH_ISA(isa) {
                double low = ranges[r][0], high = ranges[r][1], lowest = INFINITY,
                       highest = -INFINITY;
                run_kernel(isa, (kernel_call){"uniform", .output = &out,
                                              .params = {{"low", low, 0}, {"high", high, 0}}});
                for (int i = 0; i < elements_of(&out); i++) {
                    lowest = fmin(lowest, get_real(&out, i));
                    highest = fmax(highest, get_real(&out, i));
                }
                double middle = low / 2 + high / 2;
                cr_assert(low <= lowest && lowest < middle && middle < highest && highest < high,
                          "%s from %g to %g on %s", kv_dtypes[dtype].name, low, high, isa->name);
            }
    }
}

/* With 64 random bits, a modulus would favour the first third, and a product every third value. */
Test(samplers, randint_is_even_over_a_huge_range) {
    const int64_t third = INT64_C(1) << 62;
    kv_view out = new_vector(KV_INT64, DRAWS);
    FOR_EACH_ISA(isa) {
        run_kernel(isa, (kernel_call){"randint", .output = &out,
                                      .params = {{"low", 0, INT64_MIN}, {"high", 0, third}}});
        double first_third = 0, multiples = 0;
        for (int i = 0; i < DRAWS; i++) {
            int64_t value = kv_view_get(&out, i).integer;
            first_third += value < -third;
            multiples += ((uint64_t)value - (uint64_t)INT64_MIN) % 3 == 0;
        }
        cr_assert_float_eq(first_third / DRAWS, 1.0 / 3, 0.01);
        cr_assert_float_eq(multiples / DRAWS, 1.0 / 3, 0.01);
    }
}
