/* A probe as a plan's sections ask for it: in named axes, before the kernel's offer has its say. */
#pragma once

#include "daemon/judge/plan/arrange.h"
#include "daemon/judge/plan/probe.h"
#include "daemon/ops/axes.h"

typedef struct {
    kv_plan *plan;
    const kv_spec *job;
    kv_axes axes;
    const kv_bound *bounds[KV_MAX_AXES];
    kv_bound learnt[KV_MAX_AXES]; /* what `bounds` point to, for a defined op */
    int depths[KV_MAX_AXES];      /* and how near each axis comes to being a tensor's last */
    int inputs;                   /* the most that a probe has */
    int tensors;                  /* those, and the outputs */
    int operands;                 /* the inputs but for a scalar */
    int main_axis;                /* `along`, or else the first tensor's last */
    int settings;                 /* of the params; setting 0 is the defaults */
    bool moves_axis, is_deep;

    /* Fitting a sketch to a defined op takes many traces, so a long one affords only a share. */
    int trace_size;
    double share;
} kv_planner;

void kv_planner_open(kv_planner *planner, kv_plan *plan, const kv_spec *job);

typedef struct {
    const char *purpose;
    kv_extents extents;
    int position; /* of `along`, as the param `axis` gives it */

    /* Axes shrink until the probe costs about as much as this many elements; but not those kept. */
    int64_t budget;
    unsigned kept;     /* bit N stands for axis N */
    bool is_essential; /* else those shrink too, where the job's bounds make it far dearer */

    int setting, omitted_inputs;
    kv_input_class input_class;
    struct {
        unsigned ones; /* bit N broadcasts the Nth axis from the last */
        int dropped;   /* leading axes that it lacks */
        kv_arrangement arrangement;
    } tensors[KV_MAX_TENSORS]; /* as the planner counts them */
} kv_sketch;

/* A small ragged case of the op's usual rank, with mixed inputs. Successive ones differ. */
kv_sketch kv_sketch_new(const kv_planner *planner, const char *purpose);

/* Sets an axis's extent, and keeps it. The batch's is that of its first axis, which it gains. */
void kv_sketch_set(const kv_planner *planner, kv_sketch *sketch, int axis, int64_t extent);

/* Sets every axis, but keeps none. */
void kv_sketch_set_all(const kv_planner *planner, kv_sketch *sketch, int64_t extent);

/* Of the first tensor. Batch axes are added or merged, and optional axes left out. */
void kv_sketch_set_rank(const kv_planner *planner, kv_sketch *sketch, int rank);
int kv_sketch_rank(const kv_planner *planner, const kv_sketch *sketch);

/* What a sketch costs to judge, in elements. */
double kv_sketch_cost(const kv_planner *planner, const kv_sketch *sketch);

/* Adds the probe within the job's offer that is nearest to a sketch, with its own seed. The caller
 * may change it until the next is added. kv_plan_build drops those that turn out invalid, and those
 * passed over, which have no purpose. */
kv_spec *kv_plan_add(kv_planner *planner, kv_sketch sketch);
