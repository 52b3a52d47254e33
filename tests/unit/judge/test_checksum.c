/* A checksum must not depend on which pass took its chunks, or sound kernels would fail. */
#include "daemon/judge/run/checksum.h"
#include "tests/unit/judge/cases.h"
#include "tests/unit/serial_executor.h"

#include <criterion/criterion.h>

enum { ELEMENTS = 2 * KV_CHUNK + 77 };

static uint64_t whole(const kv_view *view) {
    kv_checksum checksum = kv_checksum_of_storage(view);
    return kv_checksum_finish(&checksum, serial_executor());
}

/* Integer remainder has its divisors repaired after they are drawn. */
Test(checksum, hooking_into_the_generator_changes_nothing) {
    for (int variant = 0; variant < 6; variant++) {
        test_case it;
        kv_dtype dtype = variant % 2 ? KV_INT8 : KV_FLOAT32;
        case_open(&it, vector_spec(kv_op_find("remainder"), dtype, KV_CLASS_TYPICAL, ELEMENTS));
        kv_operands operands = it.comparison.operands;
        kv_checksum checksums[2];
        kv_chunk_hook hooks[2];
        for (int k = 0; k < 2; k++) {
            it.spec.inputs[k].layout.offset = variant / 2 == 1; /* or a strided view, at 2 */
            it.spec.inputs[k].layout.strides[0] = variant / 2 == 2 ? 2 : 1;
            it.spec.inputs[k].layout.shape.extents[0] /= variant / 2 ? 2 : 1;
            operands.inputs[k].layout = it.spec.inputs[k].layout;
            checksums[k] = kv_checksum_of_storage(&operands.inputs[k]);
            hooks[k] = (kv_chunk_hook){kv_checksum_take, &checksums[k]};
        }
        it.spec.outputs->shape = it.spec.inputs[0].layout.shape;
        kv_inputs_generate(&operands, 0, serial_executor(), hooks);
        for (int k = 0; k < 2; k++)
            cr_expect_eq(kv_checksum_finish(&checksums[k], serial_executor()),
                         whole(&operands.inputs[k]), "variant %d, input %d", variant, k);
        case_close(&it);
    }
}

Test(checksum, every_chunk_counts_however_many_were_taken_early) {
    static uint8_t bytes[ELEMENTS];
    kv_view view = {KV_UINT8, kv_layout_contiguous(&(kv_shape){1, {ELEMENTS}}), bytes};
    for (int64_t place = ELEMENTS - 1; place >= 0; place -= KV_CHUNK / 2) {
        uint64_t before = whole(&view);
        bytes[place] = 1;
        cr_expect_neq(whole(&view), before);
        for (int64_t taken = 0; taken < 5; taken++) {
            kv_checksum checksum = kv_checksum_of_view(&view);
            for (int64_t chunk = 0; chunk < taken; chunk++)
                kv_checksum_take(&checksum, chunk);
            cr_expect_eq(kv_checksum_finish(&checksum, serial_executor()), whole(&view));
        }
    }
}
