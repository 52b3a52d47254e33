#include "daemon/judge/sampler/misfit.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/stats/kolmogorov.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <stdlib.h>

/* Below ENOUGH_TO_ESTIMATE draws, some parameters fit almost any fault. */
enum { MAX_EXCERPT = 1 << 18, ENOUGH_TO_ESTIMATE = 30 };

/* The p-values below which the asked law is ruled out, and above which another fits. */
static const double ruled_out = 1e-4, fitting = 1e-3;

/* The sample's first draws, and the best explanation of them so far. */
typedef struct {
    const kv_op *op;
    const kv_law *law;
    int64_t count;
    int64_t *keys; /* sorted */
    kv_finding best;
} excerpt;

static double fit_of_law(const excerpt *sample, const kv_law *law) {
    kv_gap gap = kv_ks_measure_sorted(law, sample->keys, sample->count);
    return kv_kolmogorov_p_value(sample->count, gap.statistic);
}

static double fit_of(const excerpt *sample, const kv_number *params) {
    kv_error refusal;
    for (int k = 0; k < KV_SAMPLER_PARAMS; k++)
        if (isnan(params[k].real))
            return 0;
    if (!sample->op->check_params(params, sample->law->dtype, &refusal))
        return 0;
    kv_law law = kv_law_make(sample->law->sampler, sample->law->dtype, params);
    /* The keys keep the asked law's origin. */
    law.first =
        (int64_t)((uint64_t)law.first + (uint64_t)law.origin - (uint64_t)sample->law->origin);
    return fit_of_law(sample, &law);
}

static void list_params(const excerpt *sample, const kv_number *params, kv_finding *finding) {
    for (int k = 0; k < kv_op_param_count(sample->op); k++) {
        const kv_param_info *info = &sample->op->params[k];
        kv_text_append(finding->detail, sizeof finding->detail, "%s%s = %.*g", k ? " and " : "",
                       info->name, info->type == KV_PARAM_INTEGER ? 19 : 4, params[k].real);
    }
}

static void consider(excerpt *sample, const kv_number *params, const char *as_if) {
    double fit = fit_of(sample, params);
    if (fit <= sample->best.p_value)
        return;
    kv_finding *best = &sample->best;
    *best = kv_finding_make(fit, sample->law->sampler->misfit_kind, "the draws fit ");
    list_params(sample, params, best);
    kv_text_append(best->detail, sizeof best->detail, ", not ");
    list_params(sample, sample->law->params, best);
    if (as_if)
        kv_text_append(best->detail, sizeof best->detail, ", as if %s", as_if);
}

static void consider_mistakes(excerpt *sample) {
    const kv_law *law = sample->law;
    int count = kv_op_param_count(sample->op);
    kv_number params[KV_MAX_PARAMS], defaults[KV_MAX_PARAMS] = {0};
    for (int k = 0; k < count; k++) {
        char as_if[48] = "";
        kv_text_append(as_if, sizeof as_if, "%s were ignored", sample->op->params[k].name);
        memcpy(params, law->params, sizeof params);
        params[k] = defaults[k] = kv_number_real(sample->op->params[k].default_value);
        consider(sample, params, as_if);
    }
    if (count > 1)
        consider(sample, defaults, "the parameters were ignored");
    for (int i = 0; i < KV_MAX_MISTAKES && law->sampler->mistakes[i].as_if; i++) {
        const kv_mistake *mistake = &law->sampler->mistakes[i];
        memcpy(params, law->params, sizeof params);
        params[mistake->param] = kv_number_real(mistake->value(law->params));
        consider(sample, params, mistake->as_if);
    }
}

static void consider_truncation(excerpt *sample) {
    kv_law law = *sample->law;
    law.truncates = true;
    double fit = fit_of_law(sample, &law);
    if (fit > sample->best.p_value)
        sample->best = kv_finding_make(
            fit, "truncation",
            "the draws fit if they were rounded to %s toward zero, and not to nearest",
            kv_dtypes[law.dtype].name);
}

static double value_at(const excerpt *sample, int64_t rank) {
    return kv_law_value(sample->law, sample->keys[rank]).real;
}

static kv_sample_summary summarise(const excerpt *sample) {
    int64_t count = sample->count;
    double median = value_at(sample, count / 2), sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        double distance = value_at(sample, i) - median;
        sum += distance;
        squares += distance * distance;
    }
    double shift = sum / (double)count;
    return (kv_sample_summary){value_at(sample, 0),
                               value_at(sample, count / 4),
                               median,
                               value_at(sample, count * 3 / 4),
                               value_at(sample, count - 1),
                               {median + shift, squares / (double)count - shift * shift}};
}

static void consider_estimate(excerpt *sample) {
    kv_sample_summary summary = summarise(sample);
    double estimates[KV_SAMPLER_PARAMS] = {0};
    kv_number params[KV_MAX_PARAMS] = {0};
    sample->law->sampler->estimate(&summary, estimates);
    for (int k = 0; k < KV_SAMPLER_PARAMS; k++)
        params[k] = kv_number_real(estimates[k]);
    consider(sample, params, NULL);
}

kv_finding kv_misfit_parameters(const kv_op *op, const kv_draws *draws) {
    excerpt sample = {op, draws->law, kv_min(draws->count, MAX_EXCERPT),
                      .best = {.p_value = fitting}};
    sample.keys = kv_allocate((size_t)sample.count, sizeof *sample.keys);
    for (int64_t at = 0; at < sample.count; at += KV_BLOCK)
        kv_draws_keys(draws, at, sample.count, sample.keys + at);
    kv_sort_keys(sample.keys, sample.count);
    if (fit_of_law(&sample, draws->law) < ruled_out) {
        consider_mistakes(&sample);
        consider_truncation(&sample);
        bool varies = sample.keys[0] != sample.keys[sample.count - 1];
        if (!sample.best.kind && varies && sample.count >= ENOUGH_TO_ESTIMATE)
            consider_estimate(&sample);
    }
    free(sample.keys);
    return sample.best;
}

/* The width of a word whose remainder by the range would give this gap, or 0. The values below
 * 2^bits mod range get one word more than the others, so the gap peaks there. */
static int biased_word_bits(const kv_draws *draws, kv_gap gap) {
    static const int widths[] = {8, 15, 16, 24, 31, 32, 63, 64};
    double range = (double)draws->law->last - (double)draws->law->first + 1;
    double noise = 2 / sqrt((double)draws->count);
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        double words = ldexp(1, widths[i]), favoured = fmod(words, range) / range;
        double peak = favoured * (1 - favoured) * range / words;
        double here = fmin(gap.expected / favoured, (1 - gap.expected) / (1 - favoured)) * peak;
        if (peak > noise && fabs(gap.empirical - gap.expected - peak) < noise &&
            peak - here < noise)
            return widths[i];
    }
    return 0;
}

kv_finding kv_misfit_gap(const kv_draws *draws, kv_gap gap) {
    kv_finding finding = kv_finding_make(
        kv_kolmogorov_p_value(draws->count, gap.statistic), "wrong_distribution",
        "%.5g%% of the draws are at most %s, where %.5g%% should be", 100 * gap.empirical,
        kv_law_format(draws->law, gap.key).text, 100 * gap.expected);
    int bits = draws->law->sampler == &kv_randint ? biased_word_bits(draws, gap) : 0;
    if (bits) {
        finding.kind = "modulo_bias";
        kv_text_append(finding.detail, sizeof finding.detail,
                       ", as when a %d-bit word is reduced by its remainder", bits);
    }
    return finding;
}
