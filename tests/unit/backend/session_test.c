/* Sessions on the built-in kernels and on plugins, which lie beside this program. */
#include "daemon/backend/backend.h"
#include "tests/unit/serial_executor.h"

#include <criterion/criterion.h>

static kv_registry *registry;
static kv_error error;

static void open_registry(void) {
    registry = kv_registry_new(NULL);
}

static void close_registry(void) {
    kv_registry_free(registry);
}

TestSuite(session, .init = open_registry, .fini = close_registry);

static kv_session *open_on(const char *name, kv_executor *executor) {
    kv_backend *backend = kv_registry_find(registry, name, &error);
    cr_assert(backend, "%s", error.detail);
    return kv_session_open(backend, executor);
}

/* 7 % 4 on regions of `count` floats. The output starts `shift` elements into its region. */
static kv_call_outcome call_remainder(kv_session *session, int64_t count, int shift,
                                      double timeout_s) {
    uint64_t size = count * sizeof(float);
    kv_region regions[3];
    cr_assert(kv_session_reserve(session, (uint64_t[]){size, size, size}, 3, regions, &error));
    DLTensor tensors[3];
    keval_span spans[3];
    int64_t stride = 1;
    for (int i = 0; i < 3; i++) {
        float *data = (float *)regions[i].base;
        for (int64_t j = 0; j < count; j++)
            data[j] = i ? 4 : 7;
        tensors[i] = (DLTensor){
            data + (i == 2 ? shift : 0), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &count, &stride, 0};
        spans[i] = (keval_span){data, regions[i].bytes};
    }
    keval_call call = {.size = sizeof call,
                       .op = "remainder",
                       .input_count = 2,
                       .output_count = 1,
                       .inputs = tensors,
                       .outputs = tensors + 2,
                       .input_spans = spans,
                       .output_spans = spans + 2};
    kv_call_outcome outcome;
    kv_session_call(session, &call, 1, timeout_s, &outcome);
    if (outcome.status == KV_CALL_OK)
        cr_expect_eq(((float *)regions[2].base)[count - 1], 3);
    return outcome;
}

Test(session, guards_follow_the_regions_as_they_grow_and_shrink) {
    cr_assert(kv_registry_add_plugin(registry, "example.so", &error));
    kv_session *session = open_on("example", serial_executor());
    const int64_t counts[] = {1 << 14, 1 << 20, 1 << 15, 1 << 16};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        cr_expect_eq(call_remainder(session, 1 << 17, 0, 30).status, KV_CALL_OK);
        int shift = i % 2 ? -1 : 1;
        kv_call_outcome outcome = call_remainder(session, counts[i], shift, 30);
        cr_expect(outcome.hit_guard && outcome.fault_was_write, "%s", outcome.message);
        cr_expect_eq(outcome.fault_region, 2);
        cr_expect_eq(outcome.fault_offset, shift < 0 ? -4 : counts[i] * 4);
    }
    kv_result result = {0};
    kv_session_close(session, &result);
    cr_expect_eq(strlen(result.backend_hash), 32);
    cr_expect(strstr(result.log, "keval_run_v1"), "no backtrace in %s", result.log);
    kv_result_free(&result);
}

static bool give_up(kv_executor *self, int64_t chunks, kv_chunk_function *function, void *context) {
    (void)self;
    function(context, chunks - 1);
    return false;
}

Test(session, a_built_in_call_is_timed_limited_and_cancelled) {
    kv_executor executor = *serial_executor();
    kv_session *session = open_on("builtin", &executor);
    kv_call_outcome outcome = call_remainder(session, 1 << 21, 0, 30);
    cr_expect(outcome.status == KV_CALL_OK && outcome.kernel_ns > 0);
    cr_expect_eq(call_remainder(session, 1 << 21, 0, 1e-9).status, KV_CALL_TIMED_OUT);
    executor.run = give_up;
    cr_expect_eq(call_remainder(session, 1 << 21, 0, 30).status, KV_CALL_CANCELLED);
    kv_result result = {0};
    kv_session_close(session, &result);
    cr_expect_str_not_empty(result.isa);
}

Test(session, a_missing_runner_is_not_the_kernels_fault) {
    kv_registry_free(registry);
    registry = kv_registry_new("./no-such-runner");
    cr_assert(kv_registry_add_plugin(registry, "example.so", &error));
    kv_session *session = open_on("example", serial_executor());
    kv_call_outcome outcome = call_remainder(session, 1, 0, 30);
    cr_expect_eq(outcome.status, KV_CALL_UNAVAILABLE);
    cr_expect(strstr(outcome.message, "no-such-runner"), "%s", outcome.message);
    kv_session_close(session, NULL);
}

Test(session, plugins_are_named_by_their_definitions) {
    cr_expect(kv_registry_add_plugin(registry, "mine=example.so,a=b,c", &error));
    cr_expect(kv_registry_add_plugin(registry, "example.so,a=b", &error));
    cr_expect(kv_registry_find(registry, "mine", &error));
    cr_expect(kv_registry_find(registry, "example", &error));
    cr_expect(kv_registry_find(registry, "external:board", &error));
    cr_expect_null(kv_registry_find(registry, "mien", &error));
    cr_expect(strstr(error.detail, "did you mean \"mine\""), "%s", error.detail);

    const char *refused[] = {"", "x=", "=a.so", "mine=a.so", "builtin=a.so", "external:x=a.so"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        cr_expect_not(kv_registry_add_plugin(registry, refused[i], &error), "%s", refused[i]);
}
