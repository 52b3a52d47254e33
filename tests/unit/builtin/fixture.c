#include "tests/unit/builtin/fixture.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

kv_view new_tensor(kv_dtype dtype, kv_layout layout) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = (size_t)layout.storage * kv_dtypes[dtype].size;
    size_t usable = (bytes / page + 1) * page;
    char *base = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(base != MAP_FAILED && mprotect(base + page, usable, PROT_READ | PROT_WRITE) == 0);
    return (kv_view){dtype, layout, memset(base + page + usable - bytes, UNWRITTEN, bytes)};
}

kv_view new_packed(kv_dtype dtype, kv_shape shape) {
    return new_tensor(dtype, kv_layout_contiguous(&shape));
}

kv_view new_vector(kv_dtype dtype, int64_t length) {
    return new_packed(dtype, (kv_shape){1, {length}});
}

kv_view new_scattered(kv_dtype dtype, kv_shape shape) {
    int64_t strides[KV_MAX_RANK] = {2};
    for (int axis = 1; axis < shape.rank; axis++)
        strides[axis] = strides[axis - 1] * shape.extents[axis - 1];
    return new_tensor(dtype, kv_layout_strided(&shape, strides, 0));
}

kv_view new_transposed(kv_dtype dtype, kv_shape shape) {
    int64_t height = shape.extents[1], strides[] = {height * shape.extents[2], 1, height};
    return new_tensor(dtype, kv_layout_strided(&shape, strides, 0));
}

int64_t elements_of(const kv_view *view) {
    return kv_shape_elements(&view->layout.shape);
}

double get_real(const kv_view *view, int64_t index) {
    return kv_view_get(view, index).real;
}

void set_real(const kv_view *view, int64_t index, double value) {
    kv_number_store(view->dtype, kv_number_real(value), kv_view_element(view, index));
}

void set_integer(const kv_view *view, int64_t index, int64_t value) {
    kv_number_store(view->dtype, kv_number_integer(value), kv_view_element(view, index));
}

uint64_t random_bits(void) {
    static unsigned short state[3] = {1, 2, 3};
    uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

double random_between(double low, double high) {
    return low + (high - low) * ldexp((double)(random_bits() >> 11), -53);
}

void fill_with_bits(const kv_view *view) {
    for (int64_t i = 0; i < elements_of(view); i++) {
        uint64_t bits = random_bits() & (view->dtype == KV_BOOL ? 1 : UINT64_MAX);
        memcpy(kv_view_element(view, i), &bits, kv_dtypes[view->dtype].size);
    }
}

void fill_with_whole_numbers(const kv_view *view, int low, int high) {
    for (int64_t i = 0; i < elements_of(view); i++)
        set_real(view, i, floor(random_between(low, high + 1)));
}

static DLTensor describe(const kv_view *view) {
    return (DLTensor){.data = view->storage,
                      .ndim = view->layout.shape.rank,
                      .dtype = kv_dtypes[view->dtype].dlpack,
                      .shape = (int64_t *)view->layout.shape.extents,
                      .strides = (int64_t *)view->layout.strides};
}

bool try_kernel(const kv_builtin_isa *isa, kernel_call call) {
    DLTensor inputs[3], outputs[3] = {describe(call.output)};
    keval_call abi = {.size = sizeof abi,
                      .output_count = 1,
                      .op = call.op,
                      .inputs = inputs,
                      .outputs = outputs,
                      .params = call.params,
                      .seed = call.seed};
    for (; abi.input_count < 3 && call.inputs[abi.input_count]; abi.input_count++)
        inputs[abi.input_count] = describe(call.inputs[abi.input_count]);
    for (; abi.output_count < 3 && call.later_outputs[abi.output_count - 1]; abi.output_count++)
        outputs[abi.output_count] = describe(call.later_outputs[abi.output_count - 1]);
    while (abi.param_count < COUNT_OF(call.params) && call.params[abi.param_count].name)
        abi.param_count++;
    int64_t parts = isa->count_parts(&abi);
    for (int64_t part = parts - 1; part >= 0; part--)
        cr_assert_eq(isa->run_part(&abi, part), KEVAL_OK);
    return parts > 0;
}

void run_kernel(const kv_builtin_isa *isa, kernel_call call) {
    cr_assert(try_kernel(isa, call), "%s is unsupported", call.op);
}

void check_gaps(const kv_view *view) {
    size_t size = kv_dtypes[view->dtype].size;
    for (int64_t gap = 1; gap < view->layout.storage; gap += 2)
        if (((uint8_t *)view->storage)[(size_t)gap * size] != UNWRITTEN)
            cr_assert_fail("padding was written");
}

void check_value(const kv_view *out, int64_t index, double exact) {
    double expected = kv_number_round(kv_number_real(exact), out->dtype).real;
    if (get_real(out, index) != expected)
        cr_assert_fail("%s element %ld of %s is %g, not %g", kv_dtypes[out->dtype].name,
                       (long)index, kv_shape_format(&out->layout.shape).text, get_real(out, index),
                       expected);
}

void check_number(const kv_view *out, int64_t index, kv_number expected) {
    kv_number actual = kv_view_get(out, index), stored = kv_number_round(expected, out->dtype);
    if (actual.is_integer ? kv_number_widened(actual) != kv_number_widened(stored)
                          : !same_value(actual.real, stored.real))
        cr_assert_fail("%s element %ld of %s is %.17g, not %.17g", kv_dtypes[out->dtype].name,
                       (long)index, kv_shape_format(&out->layout.shape).text, actual.real,
                       stored.real);
}

void check_near(const kv_view *out, int64_t index, double exact, double epsilons, double scale) {
    const kv_dtype_traits *traits = &kv_dtypes[out->dtype];
    double limit = epsilons * traits->epsilon * fabs(scale) + traits->min_subnormal;
    if (!(fabs(get_real(out, index) - exact) <= limit))
        cr_assert_fail("%s element %ld of %s is %.17g, not %.17g", traits->name, (long)index,
                       kv_shape_format(&out->layout.shape).text, get_real(out, index), exact);
}

bool same_value(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}
