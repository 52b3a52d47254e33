/* A sampler's probes. */
#include "daemon/judge/plan.h"

#include "daemon/ops/samplers/sampler.h"

#include <string.h>

/* The job's own parameters, then each of the sampler's settings that suits the job. */
typedef struct {
    int count;
    kv_number params[1 + KV_MAX_SETTINGS][KV_MAX_PARAMS];
} settings;

static settings list_settings(const kv_spec *job) {
    const kv_sampler *sampler = job->op->sampler;
    settings list = {.count = 1};
    memcpy(list.params[0], job->params, sizeof job->params);
    for (int i = 0; i < sampler->setting_count; i++) {
        kv_number *params = list.params[list.count];
        bool differs = false;
        for (int k = 0; k < kv_op_param_count(job->op); k++) {
            params[k] =
                job->param_given[k] ? job->params[k] : kv_number_real(sampler->settings[i][k]);
            differs |= params[k].real != job->params[k].real;
        }
        kv_error refusal;
        list.count += differs && job->op->check_params(params, job->dtype, &refusal);
    }
    return list;
}

static kv_spec *add(kv_plan *plan, const char *purpose, kv_shape shape, const kv_number *params) {
    const kv_op *op = plan->job->op;
    kv_spec *probe = kv_plan_add(plan, purpose, shape);
    for (int k = 0; k < kv_op_param_count(op); k++)
        kv_probe_param(probe, op->params[k].name, params[k].real);
    return probe;
}

static kv_shape row(int64_t length) {
    return (kv_shape){1, {length}};
}

static void add_small(kv_plan *plan, const kv_number *usual, const kv_number *unusual) {
    static const int64_t lengths[] = {0,  1,  2,   3,   7,   8,   9,    15,   17,   31,    33,
                                      63, 65, 127, 129, 255, 257, 1023, 1025, 4097, 65535, 65537};
    add(plan, "0-d", (kv_shape){0}, unusual);
    add(plan, "empty", (kv_shape){3, {3, 0, 5}}, usual);
    add(plan, "high rank", (kv_shape){8, {2, 3, 1, 2, 5, 2, 3, 7}}, usual);
    add(plan, "rows", (kv_shape){2, {96, 1000}}, usual);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        add(plan, "length at a boundary", row(lengths[i]), unusual);
}

static void add_layouts(kv_plan *plan, const kv_number *params) {
    kv_shape shape = {2, {67, 131}};
    for (kv_arrangement arrangement = 0; arrangement < KV_ARRANGEMENT_END; arrangement++)
        kv_probe_arrange(&add(plan, kv_output_purposes[arrangement], shape, params)->output, shape,
                         arrangement);
}

static void share_alpha(kv_plan *plan) {
    const kv_spec *job = plan->job;
    double alpha = kv_op_limits(job->op, job->dtype, &job->tolerance, 1).alpha.value;
    for (int i = 0; i < plan->count; i++)
        plan->probes[i].spec.tolerance.alpha = kv_given(alpha / plan->count);
}

void kv_plan_sampler(kv_plan *plan) {
    settings list = list_settings(plan->job);
    const kv_number *usual = list.params[0], *unusual = list.params[list.count > 1];
    add_small(plan, usual, unusual);
    add_layouts(plan, unusual);
    for (int i = 0; i < list.count; i++)
        add(plan, "parameter values", row(200003), list.params[i]);

    /* With the next seed's draws, these meet a given 24-bit uniform 19 times in 20. */
    add(plan, "large sample", row((1 << 23) + 5), unusual);
    add(plan, "large sample", row(1 << 24), usual);
    if (plan->job->plan == KV_DEEP_PLAN)
        add(plan, "very large sample", row(1 << 28), usual);
    share_alpha(plan);
}
