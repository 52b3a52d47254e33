/* The outputs' memory serves every call: a checksum tells whether later ones need judging again. */
#include "daemon/judge/run/calls.h"

#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/run/call.h"
#include "daemon/judge/run/checksum.h"

/* Moving tensors against the guard pages takes two more calls, which larger cases are spared. */
enum { MOST_BYTES_MOVED = 1 << 20 };

typedef struct {
    kv_trial *trial;
    const kv_spec *spec;
    kv_executor *executor;
    kv_battery *battery; /* samplers only */
    int calls;
    uint64_t output_sum;
    uint64_t kernel_ns, device_ns;
    kv_tally tally; /* of the first failing output, else of the first */
    bool failed;
} call_series;

/* What a call left in memory. */
typedef struct {
    int count;
    kv_checksum tensors[KV_MAX_TENSORS];
    bool compared;
    kv_tally tally; /* once compared */
} after_call;

static void take_checksums(void *context, int64_t chunk) {
    after_call *after = context;
    for (int t = 0; t < after->count; t++)
        kv_checksum_take(&after->tensors[t], chunk);
}

/* A first call's outputs are always compared, so that pass takes the checksums too. */
static void survey(const call_series *series, after_call *after) {
    const kv_view *tensors = series->trial->comparison.operands.tensors;
    after->count = kv_tensor_count(series->spec);
    for (int t = 0; t < after->count; t++)
        after->tensors[t] = t < series->spec->input_count ? kv_checksum_of_storage(&tensors[t])
                                                          : kv_checksum_of_view(&tensors[t]);
    after->compared =
        series->calls == 1 && !series->battery &&
        kv_trial_compare(series->trial, &(kv_chunk_hook){take_checksums, after}, &after->tally);
}

/* The reference reads the inputs, so changed ones are put back, and void a comparison. */
static bool check_inputs(call_series *series, after_call *after) {
    kv_trial *trial = series->trial;
    bool intact = true;
    for (int k = series->spec->input_count - 1; k >= 0; k--)
        intact &= kv_checksum_finish(&after->tensors[k], series->executor) == trial->input_sums[k];
    if (!kv_trial_continues(trial))
        return false;
    if (intact) {
        kv_trial_mark(trial, KV_CHECK_INPUTS_INTACT, true);
        return true;
    }
    after->compared = false;
    kv_trial_release(trial);

    kv_trial_fail(trial, KV_CHECK_INPUTS_INTACT, "inputs_modified", "it changed its inputs");
    return kv_trial_load_inputs(trial);
}

/* Much that is wrong or unwritten may be the work of a thread that is still at it. */
static bool left_no_work(kv_trial *trial, const kv_tally *tally) {
    kv_call_outcome outcome;
    bool is_suspect =
        tally->signs[KV_SIGN_POISON] || 4 * tally->stats.mismatches > tally->stats.elements;
    if (!trial->explains || !is_suspect || !kv_session_left_work(trial->session, &outcome))
        return true;
    trial->result->diagnosis_count = 0;
    kv_call_report_trouble(trial, &outcome);
    return false;
}

static bool judge_outputs(call_series *series, after_call *after) {
    kv_trial *trial = series->trial;
    if (series->battery)
        return series->calls > 1 || kv_trial_judge_sample(trial, series->battery, false);
    kv_tally *tally = &after->tally;
    if (!after->compared && !kv_trial_compare(trial, NULL, tally))
        return false;
    if (series->failed) {
        if (series->calls == 2)
            kv_diagnose_second_call(&series->tally, tally, trial->result);
        return true;
    }
    series->failed = !kv_trial_judge_values(trial, tally);
    if (series->failed && series->calls > 1 && !tally->signs[KV_SIGN_POISON])
        kv_result_diagnose(trial->result, "later_call",
                           "the first call was right, and call %d on the same inputs was wrong",
                           series->calls);
    if (series->failed || series->calls == 1)
        series->tally = *tally;
    return !series->failed || left_no_work(trial, tally);
}

/* An op with an axis to work along may sum in any order, so a difference there proves nothing. */
static void check_repeat(call_series *series, bool same) {
    kv_trial *trial = series->trial;
    if (series->battery && !same && (trial->comparison.limits.tests & 1U << KV_CHECK_SEEDING))
        kv_trial_mark(trial, KV_CHECK_SEEDING, false);
    if (same)
        kv_trial_mark(trial, KV_CHECK_REPEATABLE, true);
    else if (series->failed && series->tally.signs[KV_SIGN_POISON])
        kv_trial_mark(trial, KV_CHECK_REPEATABLE, false); /* the poison is what differs */
    else if (series->spec->op->signature->broadcasts || series->battery)
        kv_trial_fail(trial, KV_CHECK_REPEATABLE, "not_repeatable",
                      "two calls with the same %s gave different bits",
                      series->battery ? "seed" : "inputs");
}

static uint64_t faster(uint64_t so_far, uint64_t time) {
    return so_far && so_far < time ? so_far : time;
}

/* A timed call is one of the job's `repeat`. The others have the tensors elsewhere, which a kernel
 * may decline, or round differently for. */
static bool call_and_judge(call_series *series, bool timed) {
    kv_trial *trial = series->trial;
    int number = series->calls++;
    kv_call_outcome outcome =
        kv_call_make(trial, number + (int)(trial->comparison.base / KV_SLAB), series->spec->seed);
    if (outcome.status == KV_CALL_UNSUPPORTED && !timed)
        return true;
    if (outcome.status != KV_CALL_OK) {
        kv_call_report_trouble(trial, &outcome);
        return false;
    }
    kv_trial_mark(trial, KV_CHECK_COMPLETED, true);
    bool in_bounds = kv_call_check_bounds(trial, number + (int)(trial->comparison.base / KV_SLAB));
    if (in_bounds && !outcome.unguarded)
        kv_trial_mark(trial, KV_CHECK_BOUNDS, true);
    if (timed) {
        series->kernel_ns = faster(series->kernel_ns, outcome.kernel_ns);
        series->device_ns = faster(series->device_ns, outcome.device_ns);
    }
    after_call after;
    survey(series, &after);
    uint64_t sum = 0;
    for (int t = series->spec->input_count; t < after.count; t++)
        sum = 3 * sum + kv_checksum_finish(&after.tensors[t], series->executor);
    bool same = number > 0 && sum == series->output_sum;
    if (number == 0)
        series->output_sum = sum;
    if (!check_inputs(series, &after) || (!same && !judge_outputs(series, &after)))
        return false;
    if (number > 0 && timed)
        check_repeat(series, same);
    return in_bounds;
}

static bool keep_outputs(call_series *series) {
    kv_trial *trial = series->trial;
    const kv_spec *spec = series->spec;
    kv_job_files *files = trial->context->files;
    kv_error error;
    for (int j = 0; spec->keep && files && files->keep && j < spec->output_count; j++) {
        const kv_view *output = &trial->comparison.operands.tensors[spec->input_count + j];
        kv_padding_zero(output);
        if (!files->keep(files, trial->probe, KV_TENSOR_OUTPUT + j, output->storage,
                         kv_tensor_bytes(&spec->outputs[j]), &error))
            return kv_trial_end(trial, KV_ERROR, error.detail);
    }
    return true;
}

static uint64_t tensor_bytes(const kv_spec *spec) {
    uint64_t bytes = 0;
    for (int t = 0; t < kv_tensor_count(spec); t++)
        bytes += kv_tensor_bytes(&spec->tensors[t]);
    return bytes;
}

static bool call_against_guard_pages(call_series *series) {
    kv_trial *trial = series->trial;
    if (kv_backend_kind_of(trial->context->backend) != KV_BACKEND_PLUGIN || series->failed ||
        tensor_bytes(series->spec) > MOST_BYTES_MOVED)
        return true;
    for (kv_placement placement = KV_AGAINST_END; placement <= KV_AGAINST_START; placement++) {
        kv_call_place(trial, placement);
        if (!call_and_judge(series, false))
            return false;
    }
    kv_call_place(trial, KV_BETWEEN_CANARIES);
    return true;
}

static void call_with_next_seed(call_series *series) {
    kv_trial *trial = series->trial;
    if (!(trial->comparison.limits.tests & 1U << KV_CHECK_SEEDING) ||
        trial->result->checks[KV_CHECK_SEEDING] == KV_FAILED)
        return;
    kv_call_outcome outcome = kv_call_make(trial, 0, series->spec->seed + 1);
    if (outcome.status != KV_CALL_OK)
        kv_call_report_trouble(trial, &outcome);
    else if (kv_call_check_bounds(trial, 0))
        kv_trial_judge_sample(trial, series->battery, true);
}

uint64_t kv_call_bytes(const kv_spec *spec) {
    uint64_t bytes = 0;
    for (int t = 0; t < kv_tensor_count(spec); t++)
        bytes += (uint64_t)kv_shape_elements(&spec->tensors[t].shape) *
                 kv_dtypes[spec->tensors[t].dtype].size;
    return bytes;
}

static void record_series(const call_series *series) {
    kv_result *result = series->trial->result;
    kv_tally_merge(&series->trial->evidence.tally, &series->tally);
    result->kernel_ns += series->kernel_ns;
    result->device_ns += series->device_ns;
    if (series->kernel_ns)
        result->bytes_moved += kv_call_bytes(series->spec);
}

static call_series begin_series(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    call_series series = {.trial = trial, .spec = spec, .executor = trial->context->executor};
    if (spec->op->sampler)
        series.battery = kv_battery_new(spec, &trial->comparison.limits, series.executor);
    return series;
}

void kv_trial_call_kernel(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    call_series series = begin_series(trial);
    bool going = true, kept = false;
    for (int number = 0; going && number < spec->repeat; number++) {
        going = call_and_judge(&series, true);
        /* The output that the figures describe: the first, or the first to fail. */
        if (trial->result->checks[KV_CHECK_COMPLETED] == KV_PASSED && !trial->early_verdict &&
            !kept && (number == 0 || series.failed)) {
            going &= keep_outputs(&series);
            kept = series.failed;
        }
    }
    if (going && call_against_guard_pages(&series) && series.battery)
        call_with_next_seed(&series);
    record_series(&series);
    if (series.battery)
        kv_battery_free(series.battery);
}

bool kv_trial_call_afresh(kv_trial *trial, int number, kv_call_outcome *outcome) {
    kv_call_advance(trial, number);
    if (!kv_trial_load_inputs(trial))
        return false;
    *outcome = kv_call_make(trial, number, trial->comparison.operands.spec->seed);
    if (outcome->status != KV_CALL_OK) {
        kv_call_report_trouble(trial, outcome);
        return false;
    }
    kv_trial_mark(trial, KV_CHECK_COMPLETED, true);
    return kv_call_check_bounds(trial, number);
}

bool kv_trial_judge_last_call(kv_trial *trial) {
    call_series series = begin_series(trial);
    after_call after;
    series.calls = 1;
    survey(&series, &after);
    bool judged = check_inputs(&series, &after) && judge_outputs(&series, &after);
    trial->evidence.tally = series.tally;
    kv_trial_release(trial);
    if (series.battery)
        kv_battery_free(series.battery);
    return judged && kv_first_failed_check(trial->result) == KV_CHECK_END;
}
