/* Layouts, tails and parts, on small whole numbers whose results are exact in any order. */
#include "tests/unit/builtin/fixture.h"

#include <math.h>

static const kv_dtype dtypes[] = {KV_FLOAT64, KV_FLOAT32, KV_BFLOAT16, KV_INT64, KV_INT16};

/* The operands' lengths repeat along the output, which is how they broadcast here. */
static void check_difference(kv_view a, kv_view b, kv_view out) {
    fill_with_whole_numbers(&a, -50, 50);
    fill_with_whole_numbers(&b, -50, 50);
    FOR_EACH_ISA(isa) {
        fill_with_bits(&out);
        run_kernel(isa, (kernel_call){"sub", {&a, &b}, .output = &out});
        for (int64_t i = 0; i < elements_of(&out); i++)
            check_value(&out, i, get_real(&a, i) - get_real(&b, i % elements_of(&b)));
    }
}

Test(elementwise, stays_inside_tensors_of_any_length) {
    const int64_t lengths[] = {0, 1, 7, 31, 32, 33, 511, 512, 513, 65536 + 40};
    for (int d = 0; d < COUNT_OF(dtypes); d++)
        for (int n = 0; n < COUNT_OF(lengths); n++)
            check_difference(new_vector(dtypes[d], lengths[n]), new_vector(dtypes[d], lengths[n]),
                             new_vector(dtypes[d], lengths[n]));
}

Test(elementwise, follows_strides_and_broadcasts) {
    const kv_shape shape = {3, {3, 5, 77}}, others[] = {{0}, {1, {77}}, {3, {1, 5, 77}}};
    for (int d = 0; d < COUNT_OF(dtypes); d++)
        for (int other = 0; other < COUNT_OF(others); other++) {
            kv_view out = new_scattered(dtypes[d], shape);
            check_difference(new_scattered(dtypes[d], shape), new_packed(dtypes[d], others[other]),
                             out);
            check_gaps(&out);
        }
}

/* The second part starts in the middle of a row. */
Test(elementwise, mixes_transposed_and_packed_tensors) {
    const kv_shape shape = {3, {3, 211, 107}};
    for (kv_dtype dtype = KV_INT64; dtype <= KV_INT8; dtype++) {
        kv_view packed = new_packed(dtype, shape), transposed = new_transposed(dtype, shape);
        check_difference(transposed, packed, new_packed(dtype, shape));
        check_difference(transposed, packed, new_transposed(dtype, shape));
    }
}

Test(dispatch, declines_what_it_lacks) {
    kv_view reals = new_vector(KV_FLOAT32, 4), integers = new_vector(KV_INT32, 4);
    const char *last = NULL;
    FOR_EACH_ISA(isa) {
        cr_assert_not(try_kernel(isa, (kernel_call){"rope", {&reals}, .output = &reals}));
        cr_assert_not(try_kernel(isa, (kernel_call){"exp", {&integers}, .output = &integers}));
        cr_assert_not(try_kernel(isa, (kernel_call){"add", {&reals}, .output = &reals}));
        cr_assert_not(try_kernel(isa, (kernel_call){"elu", {&reals}, .output = &reals}));
        last = isa->name;
    }
    cr_assert_str_eq(last, "scalar");
}

/* Works down the columns of a matrix. */
static void check_columns(const kv_builtin_isa *isa, const kv_view *in) {
    int64_t length = in->layout.shape.extents[0], columns = in->layout.shape.extents[1];
    kv_dtype total = kv_dtypes[in->dtype].is_float ? in->dtype : KV_INT64;
    kv_view sums = new_vector(total, columns), running = new_packed(total, in->layout.shape);
    kv_view minima = new_vector(in->dtype, columns), places = new_vector(KV_INT64, columns);
    run_kernel(isa, (kernel_call){"sum", {in}, &sums, .params = {{"axis", 0, 0}}});
    run_kernel(isa, (kernel_call){"cumsum", {in}, &running, .params = {{"axis", -2, -2}}});
    run_kernel(isa, (kernel_call){"amin", {in}, &minima, .params = {{"axis", 0, 0}}});
    run_kernel(isa, (kernel_call){"argmax", {in}, &places, .params = {{"axis", 0, 0}}});
    for (int64_t column = 0; column < columns; column++) {
        double sum = 0, least = INFINITY;
        int64_t place = 0;
        for (int64_t i = 0; i < length; i++) {
            double x = get_real(in, i * columns + column);
            sum += x;
            least = fmin(least, x);
            place = x > get_real(in, place * columns + column) ? i : place;
            check_value(&running, i * columns + column, sum);
        }
        check_value(&sums, column, sum);
        check_value(&minima, column, least);
        check_value(&places, column, (double)place);
    }
}

Test(rows, reduce_and_scan_along_any_axis) {
    const kv_shape shapes[] = {{2, {1, 3}}, {2, {33, 1}}, {2, {3, 2100}}, {2, {4133, 3}}};
    for (int d = 0; d < COUNT_OF(dtypes); d++)
        for (int s = 0; s < COUNT_OF(shapes); s++) {
            kv_view in = new_packed(dtypes[d], shapes[s]);
            fill_with_whole_numbers(&in, -2000, -1);
            FOR_EACH_ISA(isa)
            check_columns(isa, &in);
        }
}

Test(rows, argmax_finds_the_first_nan) {
    kv_view in = new_vector(KV_FLOAT32, 5000), place = new_packed(KV_INT64, (kv_shape){0});
    fill_with_whole_numbers(&in, 0, 9);
    for (int first = 4999; first >= 0; first -= 357) {
        set_real(&in, first, NAN);
        FOR_EACH_ISA(isa) {
            run_kernel(isa, (kernel_call){"argmax", {&in}, &place, .params = {{"axis", -1, -1}}});
            check_value(&place, 0, first);
        }
    }
}

Test(rows, normalise_rows_with_a_large_mean) {
    for (int64_t length = 2; length < 10000; length *= 7) {
        kv_view in = new_vector(KV_FLOAT32, length), shares = new_vector(KV_FLOAT32, length);
        kv_view scores = new_vector(KV_FLOAT32, length);
        for (int64_t i = 0; i < length; i++)
            set_real(&in, i, 40000 + (double)(i % 2 * 2));
        FOR_EACH_ISA(isa) {
            run_kernel(isa, (kernel_call){"softmax", {&in}, &shares, .params = {{"axis", -1, -1}}});
            run_kernel(isa,
                       (kernel_call){"layer_norm", {&in, &in}, &scores, .params = {{"eps", 0, 0}}});
            for (int64_t i = 0; i < length; i++) {
                double share = 2 / (1 + exp(i % 2 ? -2 : 2)) / (double)length;
                cr_assert_float_eq(get_real(&shares, i), share, share * 4e-7);
                check_value(&scores, i, i % 2 ? 40002 : -40000);
            }
        }
    }
}

/* `b` is one matrix or a vector, shared by all of `a`'s rows. */
static void check_product(kv_view a, kv_view b, kv_view out) {
    int64_t depth = b.layout.shape.extents[0],
            columns = b.layout.shape.rank == 2 ? b.layout.shape.extents[1] : 1;
    kv_view exact = new_packed(KV_FLOAT64, out.layout.shape);
    fill_with_whole_numbers(&a, -4, 4);
    fill_with_whole_numbers(&b, -4, 4);
    for (int64_t i = 0; i < elements_of(&out); i++) {
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += get_real(&a, i / columns * depth + k) * get_real(&b, k * columns + i % columns);
        set_real(&exact, i, sum);
    }
    FOR_EACH_ISA(isa) {
        fill_with_bits(&out);
        run_kernel(isa, (kernel_call){"matmul", {&a, &b}, .output = &out});
        for (int64_t i = 0; i < elements_of(&out); i++)
            check_value(&out, i, get_real(&exact, i));
    }
}

Test(matmul, crosses_every_tile_edge) {
    const int64_t sizes[][3] = {{1, 1, 1},   {7, 0, 3},   {0, 3, 2},   {7, 300, 19},
                                {261, 2, 5}, {2, 3, 291}, {1, 2100, 1}};
    for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++)
        for (int s = 0; s < COUNT_OF(sizes); s++) {
            int64_t m = sizes[s][0], k = sizes[s][1], n = sizes[s][2];
            check_product(new_packed(dtype, (kv_shape){3, {2, m, k}}),
                          new_scattered(dtype, (kv_shape){2, {k, n}}),
                          new_packed(dtype, (kv_shape){3, {2, m, n}}));
            check_product(new_vector(dtype, k), new_packed(dtype, (kv_shape){2, {k, n}}),
                          new_vector(dtype, n));
            check_product(new_scattered(dtype, (kv_shape){2, {m, k}}), new_vector(dtype, k),
                          new_vector(dtype, m));
        }
}

Test(matmul, gives_each_tensor_its_own_dtype) {
    const kv_dtype mixes[][3] = {{KV_FLOAT16, KV_FLOAT16, KV_FLOAT32},
                                 {KV_BFLOAT16, KV_BFLOAT16, KV_FLOAT32},
                                 {KV_FLOAT8_E4M3FN, KV_FLOAT8_E5M2, KV_BFLOAT16},
                                 {KV_FLOAT8_E5M2, KV_FLOAT8_E4M3FN, KV_FLOAT16},
                                 {KV_FLOAT8_E4M3FN, KV_FLOAT8_E4M3FN, KV_FLOAT32},
                                 {KV_INT8, KV_INT8, KV_INT32},
                                 {KV_INT8, KV_UINT8, KV_INT32},
                                 {KV_UINT8, KV_INT8, KV_INT32},
                                 {KV_INT64, KV_INT64, KV_INT64}};
    const int64_t sizes[][3] = {{7, 300, 35}, {3, 0, 2}, {2, 2100, 1}};
    for (int d = 0; d < COUNT_OF(mixes); d++)
        for (int s = 0; s < COUNT_OF(sizes); s++) {
            int64_t m = sizes[s][0], k = sizes[s][1], n = sizes[s][2];
            check_product(new_packed(mixes[d][0], (kv_shape){2, {m, k}}),
                          new_scattered(mixes[d][1], (kv_shape){2, {k, n}}),
                          new_scattered(mixes[d][2], (kv_shape){2, {m, n}}));
        }
}

Test(matmul, wraps_its_int32_sums) {
    enum { DEPTH = 40001 };
    for (int64_t n = 1; n <= 2; n++) {
        kv_view a = new_vector(KV_UINT8, DEPTH),
                b = new_packed(KV_UINT8, (kv_shape){2, {DEPTH, n}});
        kv_view out = new_vector(KV_INT32, n);
        memset(a.storage, 255, DEPTH);
        memset(b.storage, 255, (size_t)(DEPTH * n));
        FOR_EACH_ISA(isa) {
            run_kernel(isa, (kernel_call){"matmul", {&a, &b}, .output = &out});
            check_value(&out, n - 1, 255.0 * 255 * DEPTH - 0x1p32);
        }
    }
}

typedef struct {
    int64_t images, channels, multiplier, height, width, taps_h, taps_w, padding, dilation;
} depthwise_case;

static double convolve_at(const depthwise_case *c, const kv_view *x, const kv_view *weight,
                          const int64_t *place) {
    int64_t plane = place[0] * c->channels + place[1] / c->multiplier, taps = c->taps_h * c->taps_w;
    double sum = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t row = place[2] + tap / c->taps_w * c->dilation - c->padding;
        int64_t column = place[3] + tap % c->taps_w - c->padding - 1;
        if (row >= 0 && row < c->height && column >= 0 && column < c->width)
            sum += get_real(weight, place[1] * taps + tap) *
                   get_real(x, (plane * c->height + row) * c->width + column);
    }
    return sum;
}

/* The width has one more of padding, and no dilation. */
static void check_depthwise(const depthwise_case *c, kv_dtype dtype, bool has_bias) {
    int64_t outputs = c->channels * c->multiplier, place[4];
    kv_shape shape = {4,
                      {c->images, outputs,
                       c->height + 2 * c->padding - (c->taps_h - 1) * c->dilation,
                       c->width + 2 * (c->padding + 1) - (c->taps_w - 1)}};
    kv_view x = new_packed(dtype, (kv_shape){4, {c->images, c->channels, c->height, c->width}});
    kv_view weight = new_scattered(dtype, (kv_shape){4, {outputs, 1, c->taps_h, c->taps_w}});
    kv_view bias = new_vector(dtype, outputs), out = new_packed(dtype, shape);
    kv_view exact = new_packed(KV_FLOAT64, shape);
    fill_with_whole_numbers(&x, -4, 4);
    fill_with_whole_numbers(&weight, -4, 4);
    fill_with_whole_numbers(&bias, has_bias ? 1 : 0, has_bias ? 9 : 0);
    for (int64_t i = 0; i < elements_of(&out); i++) {
        kv_shape_unravel(&shape, i, place);
        set_real(&exact, i, convolve_at(c, &x, &weight, place) + get_real(&bias, place[1]));
    }
    FOR_EACH_ISA(isa) {
        fill_with_bits(&out);
        run_kernel(isa, (kernel_call){"conv2d",
                                      {&x, &weight, has_bias ? &bias : NULL},
                                      &out,
                                      .params = {{"stride_h", 0, 1},
                                                 {"stride_w", 0, 1},
                                                 {"padding_h", 0, c->padding},
                                                 {"padding_w", 0, c->padding + 1},
                                                 {"dilation_h", 0, c->dilation},
                                                 {"dilation_w", 0, 1},
                                                 {"groups", 0, c->channels}}});
        for (int64_t i = 0; i < elements_of(&out); i++)
            check_value(&out, i, get_real(&exact, i));
    }
}

/* The last but one has several parts, and the last has too many taps and is done as a product. */
Test(conv2d, of_one_channel_in_each_group) {
    const depthwise_case cases[] = {
        {1, 1, 1, 1, 1, 1, 1, 0, 1},     {0, 2, 1, 3, 3, 3, 3, 1, 1},
        {2, 3, 2, 9, 13, 3, 2, 1, 2},    {1, 2, 1, 4, 37, 4, 39, 0, 1},
        {2, 3, 1, 110, 107, 2, 1, 3, 5}, {1, 2, 1, 17, 18, 17, 16, 0, 1}};
    for (int c = 0; c < COUNT_OF(cases); c++)
        for (int d = 0; d < 3; d++)
            check_depthwise(&cases[c], dtypes[d], (c + d) % 2);
}
