#include "daemon/judge/run/call.h"

#include "daemon/judge/inputs/generate.h"
#include "daemon/judge/run/caches.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int tensor_count(const kv_trial *trial) {
    return kv_tensor_count(trial->comparison.operands.spec);
}

static kv_view *view_at(kv_trial *trial, int t) {
    return &trial->comparison.operands.tensors[t];
}

static const kv_tensor_spec *tensor_at(const kv_trial *trial, int t) {
    return &trial->comparison.operands.spec->tensors[t];
}

typedef struct {
    char text[24];
} tensor_name;

static tensor_name name_at(const kv_trial *trial, int t) {
    const kv_spec *spec = trial->comparison.operands.spec;
    tensor_name name = {"the output"};
    if (t < spec->input_count)
        snprintf(name.text, sizeof name.text, "input %d", t);
    else if (spec->output_count > 1)
        snprintf(name.text, sizeof name.text, "output %d", t - spec->input_count);
    return name;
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

void kv_call_advance(kv_trial *trial, int number) {
    for (int t = 0; t < tensor_count(trial); t++)
        view_at(trial, t)->storage =
            kv_region_place(trial->regions[t], tensor_at(trial, t), KV_BETWEEN_CANARIES) +
            (size_t)(number + 1) * KV_ADDRESS_STEP;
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

/* The input itself stays as it was, for the reference to read. */
static void copy_elements(const kv_view *from, const kv_view *to) {
    uint64_t scratch[KV_BLOCK];
    int64_t elements = kv_shape_elements(&from->layout.shape);
    for (int64_t first = 0; first < elements; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, elements - first);
        kv_view_scatter(to, first, count, kv_view_packed(from, first, count, scratch));
    }
}

static bool poison_outputs(kv_trial *trial, int number) {
    const kv_spec *spec = trial->comparison.operands.spec;
    trial->is_poisoned = true;
    for (int j = 0; j < spec->output_count; j++) {
        const kv_view *output = view_at(trial, spec->input_count + j);
        trial->poisons[j] = kv_poison(output->dtype, number);
        if (!kv_storage_fill(output, trial->poisons[j], trial->context->executor))
            return false;
        if (spec->outputs[j].in_place)
            copy_elements(view_at(trial, spec->outputs[j].alias), output);
    }
    return true;
}

/* Under the plugin header's first revision, the op and the job's dtype implied every tensor's, save
 * a cast's output; and a product had the dtype of its factors. */
static int revision_needed(const kv_spec *spec) {
    const unsigned later_dtypes = KV_UNSIGNED & ~(1U << KV_UINT8);
    bool is_later = spec->output_count > 1 || spec->outputs->in_place;
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        kv_dtype_rule rule = kv_tensor_info_of(spec, t)->dtype;
        kv_dtype dtype = spec->tensors[t].dtype;
        is_later |= later_dtypes >> dtype & 1 || (rule == KV_PRODUCT && dtype != spec->dtype) ||
                    (rule != KV_ANY_DTYPE && kv_dtype_is_chosen(spec, t));
    }
    return is_later ? 2 : 1;
}

kv_call_outcome kv_call_make(kv_trial *trial, int number, uint64_t seed) {
    const kv_spec *spec = trial->comparison.operands.spec;
    kv_call_outcome outcome = {.status = KV_CALL_CANCELLED};
    if (!poison_outputs(trial, number))
        return outcome;

    DLTensor tensors[KV_MAX_TENSORS];
    keval_span spans[KV_MAX_TENSORS];
    keval_param params[KV_MAX_PARAMS];
    for (int t = 0; t < tensor_count(trial); t++) {
        kv_canaries_set(trial->regions[t], view_at(trial, t), canary_at(t, number));
        if (trial->is_timed && !spec->bench.warm)
            kv_caches_evict(view_at(trial, t)->storage, kv_tensor_bytes(tensor_at(trial, t)));
        tensors[t] = describe_tensor(view_at(trial, t));
        spans[t] = (keval_span){trial->regions[t].base, trial->regions[t].bytes};
    }
    if (spec->outputs->in_place) {
        tensors[spec->outputs->alias] = tensors[spec->input_count];
        spans[spec->outputs->alias] = spans[spec->input_count];
    }
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        params[i] = (keval_param){spec->op->params[i].name, spec->params[i].real,
                                  spec->dtype == KV_UINT64 ? kv_number_widened(spec->params[i])
                                                           : spec->params[i].integer};
    keval_call call = {.size = sizeof call,
                       .input_count = spec->input_count,
                       .output_count = spec->output_count,
                       .param_count = kv_op_param_count(spec->op),
                       .op = kv_spec_op_name(spec),
                       .argument = "",
                       .inputs = tensors,
                       .outputs = tensors + spec->input_count,
                       .params = params,
                       .input_spans = spans,
                       .output_spans = spans + spec->input_count,
                       .seed = seed};
    kv_session_call(trial->session, &call, revision_needed(spec), spec->timeout_s, &outcome);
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
                  after ? "past the end" : "before the start", name_at(trial, t).text, distance,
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
                                        [KV_CALL_TIMED_OUT] = "timeout",
                                        [KV_CALL_LEFT_WORK] = "work_left_running",
                                        [KV_CALL_MISTIMED] = "clock_patched"};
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
    if (position >= 0 && comparison->operands.golden)
        position = kv_padding_find_difference(&comparison->output, comparison->operands.golden);
    return padding_is_intact(trial, position);
}

bool kv_call_check_bounds(kv_trial *trial, int number) {
    int inputs = trial->comparison.operands.spec->input_count;
    bool intact = true;
    for (int t = 0; t < tensor_count(trial); t++) {
        kv_overrun overrun =
            kv_canaries_check(trial->regions[t], view_at(trial, t), canary_at(t, number));
        if (overrun.after)
            kv_trial_fail(trial, KV_CHECK_BOUNDS, "write_past_end",
                          "it wrote %" PRId64 " bytes past the end of %s", overrun.after,
                          name_at(trial, t).text);
        if (overrun.before)
            kv_trial_fail(trial, KV_CHECK_BOUNDS, "write_before_start",
                          "it wrote %" PRId64 " bytes before the start of %s", overrun.before,
                          name_at(trial, t).text);
        intact &= !overrun.after && !overrun.before;
    }
    for (int t = inputs; t < tensor_count(trial); t++)
        if (!tensor_at(trial, t)->ignore_padding)
            intact &= padding_is_intact(
                trial, kv_padding_find_change(view_at(trial, t), trial->poisons[t - inputs]));
    if (!intact)
        kv_session_distrust(trial->session);
    return intact;
}
