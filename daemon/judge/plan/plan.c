#include "daemon/judge/plan/plan.h"

#include "daemon/judge/plan/afford.h"
#include "daemon/judge/plan/sections.h"
#include "daemon/judge/validate/validate.h"
#include "daemon/ops/limits.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>

/* A probe is validated with the start of the job's `values`, which were all checked with the job.
 */
enum { SAMPLE_OF_VALUES = 2 };

enum { CHEAP_ELEMENTS = 4096 };

/* True if the job chose any. */
static bool restore_fills(const kv_spec *job, kv_spec *probe) {
    bool chosen = job->input_class != KV_CLASS_NONE;
    for (int k = 0; k < probe->input_count; k++) {
        kv_tensor_spec *input = &probe->inputs[k];
        if (k < job->input_count && job->inputs[k].fill) {
            kv_fill_copy(input, &job->inputs[k], SAMPLE_OF_VALUES);
            chosen = true;
        } else if (job->input_class && input->fill) {
            kv_fill_class(input, job->input_class);
        }
    }
    probe->input_class = job->input_class ? job->input_class : probe->input_class;
    return chosen;
}

static bool names_limits(const kv_tolerance *tolerance) {
    return tolerance->base || tolerance->ulp.given || tolerance->atol.given ||
           tolerance->rtol.given;
}

/* Only those that its shape has room for: a long list in every probe would fill the memory. */
static void restore_values(const kv_spec *job, kv_spec *probe) {
    for (int k = 0; k < job->input_count; k++) {
        int64_t used = kv_shape_elements(&probe->inputs[k].shape);
        if (kv_min(used, job->inputs[k].value_count) > SAMPLE_OF_VALUES)
            kv_fill_copy(&probe->inputs[k], &job->inputs[k], used);
    }
}

/* Puts back the fills and tolerance that the job itself fixed. False if no valid case is left. */
static bool complete_probe(const kv_spec *job, kv_spec *probe) {
    kv_error error;
    /* A probe's stricter tolerance holds only for its own inputs. */
    if (restore_fills(job, probe) || names_limits(&job->tolerance))
        probe->tolerance = job->tolerance;
    if (!kv_spec_validate(probe, &error) || probe->dtype != job->dtype)
        return false;
    restore_values(job, probe);
    return true;
}

static bool is_alike(const kv_spec *a, const kv_spec *b) {
    bool alike = a->input_count == b->input_count && a->output_count == b->output_count &&
                 a->repeat == b->repeat;
    for (int t = 0; alike && t < kv_tensor_count(a); t++) {
        const kv_tensor_spec *x = &a->tensors[t], *y = &b->tensors[t];
        alike = kv_layout_equal(&x->layout, &y->layout) && x->dtype == y->dtype &&
                x->fill == y->fill && x->input_class == y->input_class &&
                x->in_place == y->in_place && x->range[0].real == y->range[0].real &&
                x->range[1].real == y->range[1].real;
    }
    for (int i = 0; alike && i < kv_op_param_count(a->op); i++)
        alike = a->params[i].real == b->params[i].real;
    return alike;
}

/* Bounds fold many sketches into one shape. Another seed alone is worth only a cheap probe. */
static bool is_wasted(const kv_spec *probe, const kv_probe *earlier, int count) {
    bool may_repeat = (probe->offer.bound_count == 0 && !probe->op->steps) ||
                      kv_spec_elements(probe) <= CHEAP_ELEMENTS;
    for (int i = 0; !may_repeat && i < count; i++)
        if (is_alike(probe, &earlier[i].spec))
            return true;
    return false;
}

/* Half of a sampler's alpha is shared equally, and half by draws, which is where the power is. */
static void share_alpha(kv_plan *plan, const kv_spec *job) {
    kv_optional alpha = kv_spec_limits(job, 0, &job->tolerance).alpha;
    double draws = 1;
    for (int i = 0; i < plan->count; i++)
        draws += (double)kv_shape_elements(&plan->probes[i].spec.outputs->shape);
    for (int i = 0; alpha.given && i < plan->count; i++) {
        kv_spec *probe = &plan->probes[i].spec;
        double share =
            1.0 / plan->count + (double)kv_shape_elements(&probe->outputs->shape) / draws;
        probe->tolerance.alpha = kv_given(alpha.value * share / 2);
    }
}

static void add_sections(kv_planner *planner) {
    if (planner->axes.count > 1 || planner->axes.has_batch)
        kv_plan_sizes(planner);
    (planner->job->op->steps ? kv_plan_scales : kv_plan_values)(planner);
    kv_plan_layouts(planner);
    kv_plan_sequences(planner);
}

/* The sketches are counted by passing over them all. */
static double affordable_share(kv_planner *planner) {
    enum { SKETCHED_NODES = 1 << 17, FEWEST_SKETCHES = 24, DEEP_FACTOR = 4 };
    planner->share = 0;
    add_sections(planner);
    double count = planner->plan->count;
    kv_plan_free(planner->plan);
    return (double)kv_max(SKETCHED_NODES / planner->trace_size, FEWEST_SKETCHES) *
           (planner->is_deep ? DEEP_FACTOR : 1) / count;
}

void kv_plan_build(kv_plan *plan, const kv_spec *job) {
    kv_planner planner;
    kv_planner_open(&planner, plan, job);
    if (job->op->steps)
        planner.share = affordable_share(&planner);
    add_sections(&planner);
    int kept = 0;
    for (int i = 0; i < plan->count; i++)
        if (plan->probes[i].purpose && complete_probe(job, &plan->probes[i].spec) &&
            !is_wasted(&plan->probes[i].spec, plan->probes, kept))
            plan->probes[kept++] = plan->probes[i];
        else
            kv_spec_free(&plan->probes[i].spec);
    plan->count = kept;
    if (job->op->steps)
        kv_plan_afford(plan, planner.is_deep);
    share_alpha(plan, job);
}

void kv_plan_free(kv_plan *plan) {
    for (int i = 0; i < plan->count; i++)
        kv_spec_free(&plan->probes[i].spec);
    free(plan->probes);
    *plan = (kv_plan){0};
}
