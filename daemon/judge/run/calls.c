/* The calls that one case makes, and what is checked between them. The output's memory serves every
 * call: a checksum tells whether a later output needs judging again. */
#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/run/call.h"
#include "daemon/judge/run/checksum.h"
#include "daemon/judge/sampler/battery.h"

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
    int input_count;
    kv_checksum inputs[KV_MAX_INPUTS], output;
    bool compared;
    kv_tally tally; /* once compared */
} aftermath;

static void take_checksums(void *context, int64_t chunk) {
    aftermath *after = context;
    for (int k = 0; k < after->input_count; k++)
        kv_checksum_take(&after->inputs[k], chunk);
    kv_checksum_take(&after->output, chunk);
}

/* A first output is always compared, so that pass takes the checksums too. */
static void survey(const call_series *series, aftermath *after) {
    const kv_comparison *comparison = &series->trial->comparison;
    *after =
        (aftermath){series->spec->input_count, .output = kv_checksum_of_view(&comparison->output)};
    for (int k = 0; k < after->input_count; k++)
        after->inputs[k] = kv_checksum_of_storage(&comparison->operands.inputs[k]);
    if (series->calls == 1 && !series->battery)
        after->compared = kv_compare(comparison, series->executor,
                                     &(kv_rider){take_checksums, after}, &after->tally);
}

/* The reference reads the inputs, so changed ones are put back, and void a comparison. */
static bool check_inputs(call_series *series, aftermath *after) {
    kv_trial *trial = series->trial;
    bool intact = true;
    for (int k = after->input_count - 1; k >= 0; k--)
        intact &= kv_checksum_finish(&after->inputs[k], series->executor) == trial->input_sums[k];
    if (!kv_trial_continues(trial))
        return false;
    if (intact) {
        kv_trial_mark(trial, KV_CHECK_INPUTS_INTACT, true);
        return true;
    }
    after->compared = false;
    after->tally = (kv_tally){0};
    kv_trial_fail(trial, KV_CHECK_INPUTS_INTACT, "inputs_modified", "it changed its inputs");
    return kv_trial_load_inputs(trial);
}

static bool judge_output(call_series *series, aftermath *after) {
    kv_trial *trial = series->trial;
    if (series->battery)
        return series->calls > 1 || kv_trial_judge_sample(trial, series->battery, false);
    kv_tally *tally = &after->tally;
    if (!after->compared && !kv_compare(&trial->comparison, series->executor, NULL, tally))
        return kv_trial_continues(trial);
    if (series->failed) {
        if (series->calls == 2)
            kv_diagnose_second_call(&series->tally, tally, trial->result);
        return true;
    }
    kv_trial_judge_values(trial, tally);
    series->failed = kv_tally_shortfall(tally, &trial->comparison.limits) != KV_MEETS_LIMITS;
    if (series->failed && series->calls > 1 && !tally->signs[KV_SIGN_POISON])
        kv_result_diagnose(trial->result, "later_call",
                           "the first call was right, and call %d on the same inputs was wrong",
                           series->calls);
    if (series->failed || series->calls == 1)
        series->tally = *tally;
    return true;
}

/* A row op may sum in any order, so a difference there proves nothing. */
static void check_repeat(call_series *series, bool same) {
    kv_trial *trial = series->trial;
    if (series->battery && !same && (trial->comparison.limits.tests & 1U << KV_CHECK_SEEDING))
        kv_trial_mark(trial, KV_CHECK_SEEDING, false);
    if (same)
        kv_trial_mark(trial, KV_CHECK_REPEATABLE, true);
    else if (series->failed && series->tally.signs[KV_SIGN_POISON])
        kv_trial_mark(trial, KV_CHECK_REPEATABLE, false); /* the poison is what differs */
    else if (!series->spec->op->rows)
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
    aftermath after;
    survey(series, &after);
    uint64_t sum = kv_checksum_finish(&after.output, series->executor);
    bool same = number > 0 && sum == series->output_sum;
    if (number == 0)
        series->output_sum = sum;
    if (!check_inputs(series, &after) || (!same && !judge_output(series, &after)))
        return false;
    if (number > 0 && timed)
        check_repeat(series, same);
    return in_bounds;
}

static bool keep_output(call_series *series) {
    kv_trial *trial = series->trial;
    kv_job_files *files = trial->context->files;
    kv_error error;
    if (!series->spec->keep || !files || !files->keep)
        return true;
    kv_padding_zero(&trial->comparison.output);
    return files->keep(files, trial->probe, trial->comparison.output.storage,
                       kv_tensor_bytes(&series->spec->output), &error) ||
           kv_trial_end(trial, KV_ERROR, error.detail);
}

static uint64_t tensor_bytes(const kv_spec *spec) {
    uint64_t bytes = kv_tensor_bytes(&spec->output);
    for (int k = 0; k < spec->input_count; k++)
        bytes += kv_tensor_bytes(&spec->inputs[k]);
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

static uint64_t view_bytes(const kv_tensor_spec *tensor) {
    return (uint64_t)kv_shape_elements(&tensor->shape) * kv_dtypes[tensor->dtype].size;
}

uint64_t kv_call_bytes(const kv_spec *spec) {
    uint64_t bytes = view_bytes(&spec->output);
    for (int k = 0; k < spec->input_count; k++)
        bytes += view_bytes(&spec->inputs[k]);
    return bytes;
}

static void record_series(const call_series *series) {
    kv_result *result = series->trial->result;
    kv_tally_merge(&series->trial->tally, &series->tally);
    result->kernel_ns += series->kernel_ns;
    result->device_ns += series->device_ns;
    if (series->kernel_ns)
        result->bytes_moved += kv_call_bytes(series->spec);
}

void kv_trial_call_kernel(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    call_series series = {.trial = trial, .spec = spec, .executor = trial->context->executor};
    if (spec->op->sampler)
        series.battery = kv_battery_new(spec, &trial->comparison.limits, series.executor);

    bool going = true, kept = false;
    for (int number = 0; going && number < spec->repeat; number++) {
        going = call_and_judge(&series, true);
        /* The output that the figures describe: the first, or the first to fail. */
        if (trial->result->checks[KV_CHECK_COMPLETED] == KV_PASSED && !trial->early_verdict &&
            !kept && (number == 0 || series.failed)) {
            going &= keep_output(&series);
            kept = series.failed;
        }
    }
    if (going && call_against_guard_pages(&series) && series.battery)
        call_with_next_seed(&series);
    record_series(&series);
    if (series.battery)
        kv_battery_free(series.battery);
}
