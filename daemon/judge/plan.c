#include "daemon/judge/plan.h"

#include "daemon/base/memory.h"
#include "daemon/judge/random.h"
#include "daemon/judge/validate.h"

#include <stdlib.h>

/* A probe is validated with the start of the job's `values`, which were all checked with the job.
 */
enum { SAMPLE_OF_VALUES = 2 };

const char *const kv_input_purposes[KV_ARRANGEMENT_END] = {[KV_TRANSPOSED] = "transposed input",
                                                           [KV_STRIDED] = "strided input",
                                                           [KV_PADDED] = "padded input",
                                                           [KV_MISALIGNED] = "misaligned input"};

const char *const kv_output_purposes[KV_ARRANGEMENT_END] = {[KV_TRANSPOSED] = "transposed output",
                                                            [KV_STRIDED] = "strided output",
                                                            [KV_PADDED] = "padded output",
                                                            [KV_MISALIGNED] = "misaligned output"};

kv_spec *kv_plan_add(kv_plan *plan, const char *purpose, kv_shape shape) {
    if (plan->count == plan->capacity) {
        plan->capacity = plan->capacity ? 2 * plan->capacity : 64;
        plan->probes = kv_reallocate(plan->probes, (size_t)plan->capacity, sizeof *plan->probes);
    }
    kv_probe *probe = &plan->probes[plan->count];
    kv_spec *spec = &probe->spec;
    probe->purpose = purpose;
    *spec = *plan->job;
    memset(spec->inputs, 0, sizeof spec->inputs);
    spec->input_count = 0;
    spec->plan = KV_SINGLE_CASE;
    spec->seed = kv_random_word(plan->job->seed, KV_STREAM_PLAN, plan->count++) >> 11;
    kv_probe_shape(spec, 0, shape);
    return spec;
}

void kv_probe_shape(kv_spec *probe, int k, kv_shape shape) {
    probe->inputs[k].shape = shape;
    probe->shape_count = k + 1;
}

void kv_probe_param(kv_spec *probe, const char *name, double value) {
    int index = kv_op_param_index(probe->op, name);
    if (index >= 0) {
        probe->params[index] = kv_number_real(value);
        probe->param_given[index] = true;
    }
}

void kv_probe_arrange(kv_tensor_spec *tensor, kv_shape shape, kv_arrangement arrangement) {
    kv_layout packed = kv_layout_contiguous(&shape);
    tensor->offset = arrangement == KV_MISALIGNED;
    tensor->has_storage = arrangement == KV_PADDED;
    tensor->has_strides = arrangement == KV_TRANSPOSED || arrangement == KV_STRIDED;
    tensor->storage = tensor->strides = shape;
    for (int64_t axis = 0, column = 1; axis < shape.rank;
         column *= kv_max(shape.extents[axis++], 1)) {
        tensor->storage.extents[axis] += axis == shape.rank - 1 ? 11 : 2;
        tensor->strides.extents[axis] =
            arrangement == KV_TRANSPOSED ? column : 2 * packed.strides[axis];
    }
}

/* True if the job chose any. */
static bool restore_fills(const kv_spec *job, kv_spec *probe) {
    bool chosen = job->input_class != KV_CLASS_NONE;
    for (int k = 0; k < KV_MAX_INPUTS; k++) {
        const kv_tensor_spec *given = &job->inputs[k];
        kv_tensor_spec *input = &probe->inputs[k];
        if (given->fill == KV_FILL_VALUES) {
            kv_fill_values(input, given->values, kv_min(given->value_count, SAMPLE_OF_VALUES));
        } else if (given->fill || (job->input_class && input->fill)) {
            kv_fill_class(input, given->fill ? given->input_class : job->input_class);
            input->fill = given->fill ? given->fill : KV_FILL_CLASS;
            memcpy(input->range, given->range, sizeof input->range);
        }
        chosen |= given->fill != KV_FILL_NONE;
    }
    probe->input_class = job->input_class ? job->input_class : probe->input_class;
    probe->input_count = (int)kv_max(probe->input_count, job->input_count);
    return chosen;
}

static bool names_limits(const kv_tolerance *tolerance) {
    return tolerance->base || tolerance->ulp.given || tolerance->atol.given ||
           tolerance->rtol.given;
}

static void restore_job(const kv_spec *job, kv_spec *probe) {
    for (int i = 0; i < KV_MAX_PARAMS; i++)
        if (job->param_given[i])
            probe->params[i] = job->params[i];
    if (job->has_scalar)
        probe->scalar = job->scalar;
    if (job->output.dtype)
        probe->output.dtype = job->output.dtype;
    /* A probe's stricter tolerance holds only for its own inputs. */
    kv_optional alpha = probe->tolerance.alpha;
    if (restore_fills(job, probe) || names_limits(&job->tolerance))
        probe->tolerance = job->tolerance;
    probe->tolerance.alpha = alpha;
}

/* Only those that its shape has room for: a long list in every probe would fill the memory. */
static void restore_values(const kv_spec *job, kv_spec *probe) {
    for (int k = 0; k < probe->input_count; k++) {
        const kv_tensor_spec *given = &job->inputs[k];
        int64_t used = kv_min(given->value_count, kv_shape_elements(&probe->inputs[k].shape));
        if (used > SAMPLE_OF_VALUES)
            kv_fill_values(&probe->inputs[k], given->values, used);
    }
}

void kv_plan_build(kv_plan *plan, const kv_spec *job) {
    *plan = (kv_plan){.job = job};
    (job->op->elementwise ? kv_plan_elementwise
     : job->op->rows      ? kv_plan_rows
                          : kv_plan_sampler)(plan);
    int kept = 0;
    for (int i = 0; i < plan->count; i++) {
        kv_spec *probe = &plan->probes[i].spec;
        kv_error error;
        restore_job(job, probe);
        if (!kv_spec_validate(probe, &error)) {
            kv_spec_free(probe);
            continue;
        }
        restore_values(job, probe);
        plan->probes[kept++] = plan->probes[i];
    }
    plan->count = kept;
}

void kv_plan_free(kv_plan *plan) {
    for (int i = 0; i < plan->count; i++)
        kv_spec_free(&plan->probes[i].spec);
    free(plan->probes);
    *plan = (kv_plan){0};
}
