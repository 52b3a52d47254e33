/* Ops with several outputs, against textbook loops. */
#include "tests/unit/builtin/fixture.h"

#include <math.h>

static kv_view new_reals(kv_dtype dtype, kv_shape shape) {
    kv_view view = new_packed(dtype, shape);
    for (int64_t i = 0; i < elements_of(&view); i++)
        set_real(&view, i, random_between(-1, 3));
    return view;
}

typedef struct {
    double mean, variance;
} moments;

/* Of a matrix's row. Without `is_centred` the mean counts as 0. */
static moments moments_of(const kv_view *x, int64_t row, bool is_centred) {
    int64_t n = x->layout.shape.extents[1];
    long double sum = 0, squares = 0;
    for (int64_t i = 0; i < n && is_centred; i++)
        sum += get_real(x, row * n + i);
    for (int64_t i = 0; i < n; i++)
        squares += (get_real(x, row * n + i) - sum / n) * (get_real(x, row * n + i) - sum / n);
    return (moments){(double)(sum / n), (double)(squares / n)};
}

/* A result rounds once, but float64 has no wider type to sum in. */
static double epsilons_for(const kv_view *out) {
    return out->dtype == KV_FLOAT64 ? 32 : 1;
}

typedef struct {
    kv_dtype x, weight, bias, y, statistics;
} norm_dtypes;

static void check_norm(const kv_builtin_isa *isa, norm_dtypes dtypes, int64_t n, bool is_layer) {
    const kv_shape shape = {2, {3, n}}, along = {1, {n}}, across = {1, {3}};
    kv_view x = new_reals(dtypes.x, shape), y = new_scattered(dtypes.y, shape);
    kv_view weight = new_reals(dtypes.weight, along), bias = new_reals(dtypes.bias, along);
    kv_view mean = new_scattered(dtypes.statistics, across), rstd = new_packed(mean.dtype, across);
    kernel_call layer = {"layer_norm",
                         {&x, &weight, &bias},
                         &y,
                         {{"eps", 0.25, 0}},
                         .later_outputs = {&mean, &rstd}};
    kernel_call rms = {"rms_norm", {&x, &weight}, &y, {{"eps", 0.25, 0}}, .later_outputs = {&rstd}};
    run_kernel(isa, is_layer ? layer : rms);
    for (int64_t row = 0; row < 3; row++) {
        moments exact = moments_of(&x, row, is_layer);
        double factor = 1 / sqrt(exact.variance + 0.25);
        check_near(&rstd, row, factor, epsilons_for(&rstd), factor);
        if (is_layer)
            check_near(&mean, row, exact.mean, epsilons_for(&mean), 3);
        for (int64_t i = 0; i < n; i++) {
            double term = (get_real(&x, row * n + i) - exact.mean) * factor * get_real(&weight, i);
            double shift = is_layer ? get_real(&bias, i) : 0;
            check_near(&y, row * n + i, term + shift, 2 * epsilons_for(&y), fabs(term) + 3);
        }
    }
    check_gaps(&mean);
}

Test(outputs, norms_give_their_statistics) {
    const norm_dtypes mixes[] = {{KV_FLOAT64, KV_FLOAT64, KV_FLOAT64, KV_FLOAT64, KV_FLOAT64},
                                 {KV_FLOAT32, KV_FLOAT32, KV_FLOAT32, KV_FLOAT32, KV_FLOAT32},
                                 {KV_FLOAT16, KV_FLOAT32, KV_FLOAT16, KV_FLOAT32, KV_FLOAT16},
                                 {KV_BFLOAT16, KV_BFLOAT16, KV_FLOAT32, KV_FLOAT32, KV_FLOAT32},
                                 {KV_BFLOAT16, KV_FLOAT32, KV_FLOAT32, KV_BFLOAT16, KV_FLOAT32}};
    for (int d = 0; d < COUNT_OF(mixes); d++)
        for (int64_t n = 1; n < 3000; n *= 47)
            FOR_EACH_ISA(isa) {
                check_norm(isa, mixes[d], n, true);
                check_norm(isa, mixes[d], n, false);
            }
}

Test(outputs, layer_norm_may_stop_at_its_mean_even_of_empty_rows) {
    for (int64_t n = 0; n <= 4; n += 4) {
        kv_view x = new_reals(KV_FLOAT16, (kv_shape){2, {1, n}}), mean = new_vector(KV_FLOAT32, 1);
        kv_view y = new_packed(x.dtype, x.layout.shape);
        run_kernel(
            kv_builtin_isa_at(0),
            (kernel_call){"layer_norm", {&x}, &y, {{"eps", 0, 0}}, .later_outputs = {&mean}});
        check_number(&mean, 0, kv_number_real(moments_of(&x, 0, true).mean));
    }
}

Test(outputs, var_mean_gives_both) {
    for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++) {
        kv_view x = new_reals(dtype, (kv_shape){2, {3, 2100}}), var = new_vector(dtype, 3);
        kv_view mean = new_scattered(dtype, var.layout.shape);
        kernel_call call = {"var_mean",
                            {&x},
                            &var,
                            {{"axis", 1, 1}, {"correction", 100, 100}},
                            .later_outputs = {&mean}};
        FOR_EACH_ISA(isa) {
            run_kernel(isa, call);
            for (int64_t row = 0; row < 3; row++) {
                moments exact = moments_of(&x, row, true);
                check_near(&var, row, exact.variance * 1.05, epsilons_for(&var), exact.variance);
                check_near(&mean, row, exact.mean, epsilons_for(&mean), exact.mean);
            }
        }
        call.op = "var";
        cr_assert_not(try_kernel(kv_builtin_isa_at(0), call), "var has one output");
    }
}

enum { COLUMNS = 4 };

/* The columns have any bits, many ties, special values, and rising values. */
static kv_view new_columns(kv_dtype dtype, int64_t n) {
    const double specials[] = {-0.0, 0.0, -INFINITY, INFINITY, NAN, -NAN};
    kv_view x = new_packed(dtype, (kv_shape){2, {n, COLUMNS}});
    fill_with_bits(&x);
    for (int64_t i = 0; i < n; i++) {
        set_integer(&x, i * COLUMNS + 1, (int64_t)(random_bits() % 5) - 2);
        if (kv_dtypes[dtype].is_float)
            set_real(&x, i * COLUMNS + 2, specials[random_bits() % (n % 2 ? 6 : 2)]);
        set_integer(&x, i * COLUMNS + 3, i);
    }
    return x;
}

static void with_each_dtype_and_length(void check(const kv_view *columns)) {
    const int64_t lengths[] = {1, 14, 157, 2100, 4133};
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        for (int n = 0; n < COUNT_OF(lengths) && KV_NUMBERS >> dtype & 1; n++) {
            kv_view x = new_columns(dtype, lengths[n]);
            check(&x);
        }
}

/* NaN is the greatest. */
static bool is_less(const kv_view *x, int64_t column, int64_t i, int64_t j) {
    kv_number a = kv_view_get(x, i * COLUMNS + column), b = kv_view_get(x, j * COLUMNS + column);
    if (a.is_integer)
        return kv_number_is_below(a, b);
    return a.real < b.real || (isnan(b.real) && !isnan(a.real));
}

/* The first NaN, or else the first extreme. */
static int64_t find_extreme(const kv_view *x, int64_t column, bool is_max) {
    int64_t best = 0;
    for (int64_t i = 0; i < x->layout.shape.extents[0]; i++) {
        if (isnan(get_real(x, i * COLUMNS + column)))
            return i;
        best = (is_max ? is_less(x, column, best, i) : is_less(x, column, i, best)) ? i : best;
    }
    return best;
}

static void check_extremes(const kv_view *x, kv_dtype index_dtype, bool is_max) {
    kv_view values = new_vector(x->dtype, COLUMNS);
    kv_view indices = new_scattered(index_dtype, values.layout.shape);
    FOR_EACH_ISA(isa) {
        run_kernel(isa, (kernel_call){is_max ? "max" : "min",
                                      {x},
                                      &values,
                                      {{"axis", 0, 0}},
                                      .later_outputs = {&indices}});
        for (int64_t column = 0; column < COLUMNS; column++) {
            int64_t best = find_extreme(x, column, is_max);
            check_value(&indices, column, (double)best);
            check_number(&values, column, kv_view_get(x, best * COLUMNS + column));
        }
    }
    check_gaps(&indices);
}

static void check_max_and_min(const kv_view *x) {
    check_extremes(x, KV_INT64, true);
    check_extremes(x, KV_INT32, false);
}

Test(outputs, max_and_min_give_the_first_extreme) {
    with_each_dtype_and_length(check_max_and_min);
}

/* Zeros of either sign tie. */
static void check_extreme_value(const kv_view *x, const kv_view *out, bool is_max) {
    for (int64_t column = 0; column < COLUMNS; column++) {
        kv_number best = kv_view_get(x, find_extreme(x, column, is_max) * COLUMNS + column);
        if (best.real == 0)
            check_value(out, column, 0);
        else
            check_number(out, column, best);
    }
}

static void check_aminmax(const kv_view *x) {
    kv_view low = new_vector(x->dtype, COLUMNS), high = new_scattered(x->dtype, low.layout.shape);
    FOR_EACH_ISA(isa) {
        run_kernel(isa,
                   (kernel_call){"aminmax", {x}, &low, {{"axis", 0, 0}}, .later_outputs = {&high}});
        check_extreme_value(x, &low, false);
        check_extreme_value(x, &high, true);
    }
}

Test(outputs, aminmax_gives_both_extremes) {
    with_each_dtype_and_length(check_aminmax);
}

/* A stable order leaves no ties. */
static bool precedes(const kv_view *x, int64_t column, int64_t i, int64_t j, bool descending) {
    bool less = is_less(x, column, i, j), greater = is_less(x, column, j, i);
    return less || greater ? greater == descending : i < j;
}

/* The k indices rise in that order, and just k - 1 elements precede the last. */
static void check_first(const kv_view *x, const kv_view *values, const kv_view *indices,
                        bool descending) {
    int64_t n = x->layout.shape.extents[0], k = values->layout.shape.extents[0];
    for (int64_t column = 0; column < COLUMNS && k > 0; column++) {
        int64_t last = 0, earlier = 0;
        for (int64_t i = 0; i < k; i++) {
            int64_t index = kv_view_get(indices, i * COLUMNS + column).integer;
            if (index < 0 || index >= n || (i > 0 && !precedes(x, column, last, index, descending)))
                cr_assert_fail("%s index %ld of %ld is out of order", kv_dtypes[x->dtype].name,
                               (long)i, (long)n);
            check_number(values, i * COLUMNS + column, kv_view_get(x, index * COLUMNS + column));
            last = index;
        }
        for (int64_t i = 0; i < n; i++)
            earlier += precedes(x, column, i, last, descending);
        cr_assert_eq(earlier, k - 1);
    }
}

static void check_sorted(const char *op, const kv_view *x, int64_t k, bool descending) {
    const kv_shape shape = {2, {k, COLUMNS}};
    kv_view values = new_packed(x->dtype, shape);
    kv_view indices = new_scattered(descending ? KV_INT32 : KV_INT64, shape);
    keval_param direction = {strcmp(op, "sort") == 0 ? "descending" : "largest", descending,
                             descending};
    run_kernel(kv_builtin_isa_at(0),
               (kernel_call){op,
                             {x},
                             &values,
                             {{"axis", -2, -2}, {"k", (double)k, k}, direction},
                             .later_outputs = {&indices}});
    check_first(x, &values, &indices, descending);
    check_gaps(&indices);
}

static void check_sort_and_topk(const kv_view *x) {
    int64_t n = x->layout.shape.extents[0];
    for (int descending = 0; descending < 2; descending++) {
        check_sorted("sort", x, n, descending);
        for (int64_t k = 0; k <= n; k = 6 * k + 1)
            check_sorted("topk", x, k, descending);
    }
}

Test(outputs, sort_and_topk_are_sorted_and_stable) {
    with_each_dtype_and_length(check_sort_and_topk);
}

Test(outputs, a_scalar_is_a_row_of_one) {
    kv_view x = new_reals(KV_FLOAT32, (kv_shape){0});
    for (int op = 0; op < 2; op++) {
        kv_view value = new_packed(x.dtype, (kv_shape){0}),
                index = new_packed(KV_INT64, (kv_shape){0});
        run_kernel(kv_builtin_isa_at(0), (kernel_call){op ? "sort" : "min",
                                                       {&x},
                                                       &value,
                                                       {{"axis", -1, -1}, {"descending", 0, 0}},
                                                       .later_outputs = {&index}});
        check_value(&value, 0, get_real(&x, 0));
        check_value(&index, 0, 0);
    }
}
