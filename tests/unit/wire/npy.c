#include "tests/unit/wire/support.h"

#include "daemon/wire/npy.h"

#include <string.h>

typedef struct {
    size_t size;
    char bytes[512];
} file;

static file npy(int version, const char *header, const void *data, size_t size) {
    file made = {0, "\x93NUMPY"};
    made.bytes[6] = (char)version;
    made.bytes[8] = (char)strlen(header);
    char *end = mempcpy(stpcpy(made.bytes + (version == 1 ? 10 : 12), header), data, size);
    made.size = (size_t)(end - made.bytes);
    return made;
}

static const kv_shape two_by_three = {2, {2, 3}};

Test(npy, what_is_written_reads_back) {
    const kv_shape shapes[] = {{0}, {1, {0}}, two_by_three, {8, {1, 1, 1, 1, 1, 1, 1, 2}}};
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
            const char data[] = "forty-eight bytes will do for six 8-byte elements";
            size_t size = (size_t)kv_shape_elements(&shapes[i]) * kv_dtypes[dtype].size;
            kv_npy_prefix prefix = kv_npy_header(dtype, &shapes[i]);
            char bytes[512];
            uint64_t loaded[6];
            memcpy(mempcpy(bytes, prefix.bytes, prefix.size), data, size);
            kv_view view = {dtype, kv_layout_contiguous(&shapes[i]), loaded};
            kv_error error;
            cr_assert(kv_npy_load(bytes, prefix.size + size, &view, &error), "%s", error.detail);
            cr_expect(prefix.size % 64 == 0 && memcmp(loaded, data, size) == 0);
        }
}

Test(npy, orders_and_versions_give_the_same_tile) {
    const int16_t rows[] = {1, 2, 3, 4, 5, 6}, columns[] = {1, 4, 2, 5, 3, 6};
    const file files[] = {
        npy(1, "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n", rows, 12),
        npy(2, "{'descr': '<i2', 'fortran_order': True, 'shape': (2L, 3L)}", columns, 12),
        npy(3, "{\"shape\":(2,3),\"fortran_order\":False,\"descr\":\">i2\"}",
            "\0\1\0\2\0\3\0\4\0\5\0\6", 12),
        npy(1, "{'descr': '<i2', 'fortran_order': True, 'shape': (6,)}", rows, 12),
        npy(1, "{'descr': '<i2', 'fortran_order': True, 'shape': (1, 2, 3)}", columns, 12)};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        int16_t tile[8] = {0}, wanted[8] = {1, 2, 3, 0, 4, 5, 6, 0};
        kv_view view = {KV_INT16, kv_layout_tile(&two_by_three, &(kv_shape){2, {2, 4}}), tile};
        kv_error error;
        cr_assert(kv_npy_load(files[i].bytes, files[i].size, &view, &error), "%s", error.detail);
        cr_expect_arr_eq(tile, wanted, sizeof tile, "file %zu", i);
    }
}

Test(npy, one_byte_floats_are_e5m2) {
    file made = npy(1, "{'descr': '<f1', 'fortran_order': False, 'shape': (2, 3)}", "sixish", 6);
    char storage[6];
    kv_view view = {KV_FLOAT8_E5M2, kv_layout_contiguous(&two_by_three), storage};
    kv_error error;
    cr_assert(kv_npy_load(made.bytes, made.size, &view, &error), "%s", error.detail);
    view.dtype = KV_FLOAT8_E4M3FN;
    cr_assert_not(kv_npy_load(made.bytes, made.size, &view, &error));
    expect_error(&error, "", "float8_e5m2");
}

Test(npy, refusals_name_the_cause) {
    static const char *const cases[][2] = {
        {"{'descr': '<f2', 'fortran_order': False, 'shape': (2, 3)}", "float16"},
        {"{'descr': '|V2', 'fortran_order': False, 'shape': (3, 2)}", "[3,2]"},
        {"{'descr': '|V2', 'fortran_order': False, 'shape': (2, 4)}", "12 bytes of data"},
        {"{'descr': '|O', 'fortran_order': False, 'shape': (2, 3)}", "'|O'"},
        {"{'descr': '|V2', 'fortran_order': False, 'shape': (2, -3)}", "no shape"},
        {"{'descr': '|V2', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "needs"},
        {"{'descr': '|V2', 'shape': (2, 3)}", "fortran_order"}};
    uint16_t storage[6];
    kv_view view = {KV_BFLOAT16, kv_layout_contiguous(&two_by_three), storage};
    kv_error error;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        file made = npy(1, cases[i][0], "twelve bytes", 12);
        cr_assert_not(kv_npy_load(made.bytes, made.size, &view, &error));
        expect_error(&error, "", cases[i][1]);
    }
    file newer = npy(4, cases[0][0], "", 0), whole = npy(1, cases[0][0], "", 0);
    cr_assert_not(kv_npy_load(newer.bytes, newer.size, &view, &error));
    expect_error(&error, "", "version 4");
    cr_assert_not(kv_npy_load(whole.bytes, 20, &view, &error));
    expect_error(&error, "", "cut off");
}
