/* Each change is ranked by its values alone, which is quick. The best few are then judged in full.
 */
#include "daemon/judge/explain/single_change.h"

#include "daemon/base/memory.h"
#include "daemon/definition/changes.h"
#include "daemon/definition/reference.h"
#include "daemon/definition/shapes.h"
#include "daemon/judge/compare/compare.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_SAMPLED = 4096,
    FINALISTS = 3,
    FEWEST_TO_FIT = 7,
    FEWEST_TO_ADD = 32,
    FITTING_ROUNDS = 6
};

/* Of all its quick evaluations together: a fraction of a second. */
static const double most_work = 0x1p27;

/* A scale is fitted to the output, so it must do clearly better than a change that isn't. */
static const double handicap = 1.1;

typedef struct {
    kv_change change;
    double distance;
} candidate;

typedef struct {
    const kv_comparison *comparison;
    kv_executor *executor;
    double evaluations_left;
    int count;
    int64_t indices[MOST_SAMPLED];
    double actual[MOST_SAMPLED], units[MOST_SAMPLED], unchanged[MOST_SAMPLED],
        changed[2][MOST_SAMPLED];
    candidate best[FINALISTS];
} search;

static void take_sample(search *self) {
    const kv_derived *output = kv_derived_output(&self->comparison->operands);
    double epsilon = kv_dtypes[output->dtype].is_float ? kv_dtypes[output->dtype].epsilon : 0;
    int64_t wanted = kv_min(output->elements, MOST_SAMPLED), stretch = output->elements / wanted;
    for (int64_t n = 0; n < wanted; n++) {
        int64_t i = n * output->elements / wanted + n * 7919 % stretch;
        double actual = kv_view_get(&self->comparison->output, i).real, value = output->values[i];
        double unit = fmax(output->limits ? output->spreads[i] : 0,
                           epsilon / 4 * fmax(fabs(actual), fabs(value)));
        if (!isfinite(value + actual))
            continue;
        self->indices[self->count] = i;
        self->actual[self->count] = actual;
        self->unchanged[self->count] = value;
        self->units[self->count++] = unit > 0 ? unit : 1;
    }
}

static double distance_to(const search *self, const double *values) {
    double total = 0;
    for (int n = 0; n < self->count; n++)
        total += log1p(fmin(pow((self->actual[n] - values[n]) / self->units[n], 2), 1e16));
    return total;
}

static bool has_same_shape(const kv_graph *graph, const kv_operands *operands) {
    return kv_strided_elements(&graph->outputs[operands->output].view) ==
           kv_shape_elements(&kv_wanted_output(operands)->shape);
}

/* The reservation has room for a graph with its limits, which is more than any changed one needs
 * without. */
static bool evaluate(search *self, const kv_change *change, double *values) {
    const kv_operands *operands = &self->comparison->operands;
    kv_graph graph;
    kv_evaluation evaluation = {0};
    kv_error error;
    bool done = self->evaluations_left-- >= 1 && kv_trace(&graph, operands->spec, change, &error);
    if (!done)
        return false;
    done = has_same_shape(&graph, operands) &&
           kv_evaluate(&evaluation, &graph, operands, NULL, self->executor);
    for (int n = 0; done && n < self->count; n++)
        values[n] = evaluation.outputs[operands->output].values[self->indices[n]];
    kv_evaluation_free(&evaluation);
    kv_graph_free(&graph);
    return done;
}

/* The secant method, by least squares. Leaves the last values in `changed[0]`. */
static bool fit_scale(search *self, kv_change *change) {
    double *now = self->changed[0], *before = self->changed[1], earlier = 1;
    memcpy(before, self->unchanged, sizeof self->unchanged);
    change->amount = 0.99;
    for (int round = 0; self->count >= FEWEST_TO_FIT && evaluate(self, change, now); round++) {
        double along = 0, length = 0;
        for (int n = 0; n < self->count; n++) {
            double moved = (now[n] - before[n]) / self->units[n];
            along += isfinite(moved) ? moved * (self->actual[n] - now[n]) / self->units[n] : 0;
            length += isfinite(moved) ? moved * moved : 0;
        }
        double step = along / length * (change->amount - earlier);
        if (round == FITTING_ROUNDS || !isfinite(step) ||
            fabs(step) < 1e-4 * fabs(change->amount - 1))
            return round > 0 || isfinite(step);
        earlier = change->amount;
        change->amount = fmax(earlier + step, earlier / 16);
        memcpy(before, now, sizeof self->unchanged);
    }
    return false;
}

static void rank(search *self, kv_change change) {
    bool is_scale = change.kind == KV_SCALE;
    if (!(is_scale ? fit_scale(self, &change) : evaluate(self, &change, self->changed[0])))
        return;
    candidate own = {change, distance_to(self, self->changed[0]) * (is_scale ? handicap : 1)};
    for (int slot = 0; slot < FINALISTS; slot++)
        if (own.distance < 0.98 * self->best[slot].distance) {
            memmove(self->best + slot + 1, self->best + slot,
                    (size_t)(FINALISTS - 1 - slot) * sizeof own);
            self->best[slot] = own;
            return;
        }
}

static bool passes_with(const search *self, kv_variation variation, kv_tally *tally) {
    kv_comparison other = kv_comparison_variant(self->comparison);
    other.operands.variation = &variation;
    return kv_compare_variant(&other, self->executor, tally);
}

static bool report_change(search *self, double unchanged, kv_result *result) {
    for (const candidate *each = self->best;
         each < self->best + FINALISTS && each->distance < unchanged; each++) {
        char words[sizeof result->diagnoses->detail] = "";
        if (!passes_with(self, (kv_variation){.change = &each->change}, &(kv_tally){0}))
            continue;
        kv_describe_change(self->comparison->operands.spec->op, &each->change, words, sizeof words);
        kv_result_diagnose(result, "single_change", "it matches %s", words);
        return true;
    }
    return false;
}

/* Such an accumulator's limit is wide enough for many other faults, so the errors must use some of
 * it. */
static void report_accumulator(const search *self, kv_result *result) {
    kv_dtype job = self->comparison->operands.spec->dtype,
             narrow = job == KV_BFLOAT16 ? job : KV_FLOAT16;
    kv_tally tally = {0};
    if (result->compute_needed == KV_COMPUTE_END &&
        kv_spec_elements(self->comparison->operands.spec) >= FEWEST_TO_ADD &&
        passes_with(self, (kv_variation){.accumulator = narrow}, &tally) &&
        kv_pooled_rms(&tally.stats.pool) > 0.02)
        kv_result_diagnose(result, "narrow_accumulator",
                           "its errors are of the size that adding up in %s would cause",
                           kv_dtypes[narrow].name);
}

void kv_diagnose_single_change(const kv_comparison *comparison, kv_executor *executor,
                               kv_result *result) {
    const kv_spec *spec = comparison->operands.spec;
    search *self = kv_allocate(1, sizeof *self);
    kv_changes list = kv_list_changes(spec->op);
    self->comparison = comparison;
    self->executor = executor;
    self->evaluations_left = most_work / kv_work_of_case(spec);
    take_sample(self);
    double unchanged = distance_to(self, self->unchanged);
    for (int slot = 0; slot < FINALISTS; slot++)
        self->best[slot].distance = unchanged;
    for (int i = 0; i < list.count && !executor->is_cancelled(executor); i++)
        rank(self, list.changes[i]);
    if (!report_change(self, unchanged, result) && kv_work_of_case(spec) < most_work)
        report_accumulator(self, result);
    free(list.changes);
    free(self);
}
