#include "daemon/judge/run/call.h"

#include "daemon/judge/inputs/generate.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Tensors are numbered as their regions are: the inputs, then the output. */
static int tensor_count(const kv_trial *trial) {
    return trial->comparison.operands.spec->input_count + 1;
}

static kv_view *view_at(kv_trial *trial, int t) {
    return t < tensor_count(trial) - 1 ? &trial->comparison.operands.inputs[t]
                                       : &trial->comparison.output;
}

static const kv_tensor_spec *tensor_at(const kv_trial *trial, int t) {
    const kv_spec *spec = trial->comparison.operands.spec;
    return t < spec->input_count ? &spec->inputs[t] : &spec->output;
}

static const char *name_at(const kv_trial *trial, int t) {
    if (t == tensor_count(trial) - 1)
        return "the output";
    return t == 0 ? "input 0" : t == 1 ? "input 1" : "input 2";
}

/* Each differs, so that a kernel that copies one tensor's canaries over another's is seen. */
static uint8_t canary_at(int t, int call) {
    return (uint8_t)((call % 2 ? 0x41 : 0xc3) + 6 * t);
}

void kv_call_place(kv_trial *trial, kv_placement placement) {
    for (int t = 0; t < tensor_count(trial); t++) {
        char *storage = kv_region_place(trial->regions[t], tensor_at(trial, t), placement);
        memmove(storage, view_at(trial, t)->storage, kv_tensor_bytes(tensor_at(trial, t)));
        view_at(trial, t)->storage = storage;
    }
}

static DLTensor describe_tensor(kv_view *view) {
    return (DLTensor){.data = (char *)view->storage +
                              (size_t)view->layout.offset * kv_dtypes[view->dtype].size,
                      .device = {kDLCPU, 0},
                      .ndim = view->layout.shape.rank,
                      .dtype = kv_dtypes[view->dtype].dlpack,
                      .shape = view->layout.shape.extents,
                      .strides = view->layout.strides};
}

kv_call_outcome kv_call_make(kv_trial *trial, int number, uint64_t seed) {
    const kv_spec *spec = trial->comparison.operands.spec;
    kv_call_outcome outcome = {.status = KV_CALL_CANCELLED};
    trial->poison = kv_poison(spec->output.dtype, number);
    trial->comparison.poison = &trial->poison;
    if (!kv_storage_fill(&trial->comparison.output, trial->poison, trial->context->executor))
        return outcome;

    DLTensor tensors[KV_MAX_INPUTS + 1];
    keval_span spans[KV_MAX_INPUTS + 1];
    keval_param params[KV_MAX_PARAMS];
    for (int t = 0; t < tensor_count(trial); t++) {
        kv_canaries_set(trial->regions[t], view_at(trial, t), canary_at(t, number));
        tensors[t] = describe_tensor(view_at(trial, t));
        spans[t] = (keval_span){trial->regions[t].base, trial->regions[t].bytes};
    }
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        params[i] = (keval_param){spec->op->params[i].name, spec->params[i].real,
                                  spec->dtype == KV_UINT64 ? kv_number_widened(spec->params[i])
                                                           : spec->params[i].integer};
    keval_call call = {.size = sizeof call,
                       .input_count = spec->input_count,
                       .output_count = 1,
                       .param_count = kv_op_param_count(spec->op),
                       .op = spec->op->name,
                       .argument = "",
                       .inputs = tensors,
                       .outputs = tensors + spec->input_count,
                       .params = params,
                       .input_spans = spans,
                       .output_spans = spans + spec->input_count,
                       .seed = seed};
    kv_session_call(trial->session, &call, spec->timeout_s, &outcome);
    return outcome;
}

static void report_guard_hit(kv_trial *trial, const kv_call_outcome *outcome) {
    static const char *const kinds[2][2] = {{"read_before_start", "read_past_end"},
                                            {"write_before_start", "write_past_end"}};
    int t = outcome->fault_region;
    int64_t from_start =
        outcome->fault_offset - ((char *)view_at(trial, t)->storage - trial->regions[t].base);
    bool after = from_start >= 0;
    int64_t distance =
        after ? from_start - (int64_t)kv_tensor_bytes(tensor_at(trial, t)) + 1 : -from_start;
    kv_trial_fail(trial, KV_CHECK_BOUNDS, kinds[outcome->fault_was_write][after],
                  "it %s %s of %s, by at least %" PRId64 " byte%s, and hit a guard page",
                  outcome->fault_was_write ? "wrote" : "read",
                  after ? "past the end" : "before the start", name_at(trial, t), distance,
                  distance == 1 ? "" : "s");
}

static bool has_unaligned_tensor(kv_trial *trial) {
    for (int t = 0; t < tensor_count(trial); t++)
        if ((uintptr_t)describe_tensor(view_at(trial, t)).data % 64)
            return true;
    return false;
}

void kv_call_report_trouble(kv_trial *trial, const kv_call_outcome *outcome) {
    static const char *const kinds[] = {[KV_CALL_FAILED] = "kernel_failed",
                                        [KV_CALL_CRASHED] = "crash",
                                        [KV_CALL_EXITED] = "exit",
                                        [KV_CALL_TIMED_OUT] = "timeout"};
    trial->cancelled |= outcome->status == KV_CALL_CANCELLED;
    trial->fatal = outcome->status == KV_CALL_TIMED_OUT || outcome->status == KV_CALL_UNAVAILABLE;
    if (outcome->status == KV_CALL_UNSUPPORTED || outcome->status == KV_CALL_UNAVAILABLE ||
        trial->cancelled) {
        kv_trial_end(trial, outcome->status == KV_CALL_UNSUPPORTED ? KV_SKIP : KV_ERROR,
                     outcome->message);
        return;
    }
    if (outcome->hit_guard && outcome->fault_region < tensor_count(trial))
        report_guard_hit(trial, outcome);
    kv_trial_fail(trial, KV_CHECK_COMPLETED, kinds[outcome->status], "%s", outcome->message);
    if (outcome->protection_fault && has_unaligned_tensor(trial))
        kv_result_diagnose(trial->result, "needs_alignment",
                           "it crashed as an aligned vector load or store does on a tensor that is "
                           "aligned only to its element size");
}

/* `position` is that of the first element of padding that changed, or -1. */
static bool padding_is_intact(kv_trial *trial, int64_t position) {
    if (position >= 0)
        kv_trial_fail(trial, KV_CHECK_BOUNDS, "padding_written",
                      "it wrote outside the output's view, first at element %" PRId64
                      " of its storage",
                      position);
    return position < 0;
}

bool kv_check_uploaded_padding(kv_trial *trial) {
    const kv_comparison *comparison = &trial->comparison;
    int64_t position = kv_padding_find_change(&comparison->output, 0);
    if (position >= 0 && comparison->golden)
        position = kv_padding_find_difference(&comparison->output, comparison->golden);
    return padding_is_intact(trial, position);
}

bool kv_call_check_bounds(kv_trial *trial, int number) {
    bool intact = true;
    for (int t = 0; t < tensor_count(trial); t++) {
        kv_overrun overrun =
            kv_canaries_check(trial->regions[t], view_at(trial, t), canary_at(t, number));
        if (overrun.after)
            kv_trial_fail(trial, KV_CHECK_BOUNDS, "write_past_end",
                          "it wrote %" PRId64 " bytes past the end of %s", overrun.after,
                          name_at(trial, t));
        if (overrun.before)
            kv_trial_fail(trial, KV_CHECK_BOUNDS, "write_before_start",
                          "it wrote %" PRId64 " bytes before the start of %s", overrun.before,
                          name_at(trial, t));
        intact &= !overrun.after && !overrun.before;
    }
    if (!trial->comparison.operands.spec->output.ignore_padding)
        intact &= padding_is_intact(
            trial, kv_padding_find_change(&trial->comparison.output, trial->poison));
    if (!intact)
        kv_session_distrust(trial->session);
    return intact;
}
