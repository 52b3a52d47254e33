/* Nodes that are worked out a block at a time: inputs and elementwise steps. */
#include "daemon/definition/evaluate/nodes.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "daemon/ops/limits.h"

#include <assert.h>
#include <math.h>

static _Alignas(64) const double zeros[KV_BLOCK];

/* In units of one operation's error. Kernels compute e^x as 2^(x log2 e), which rounds x again. */
static const double scaled_operand = 2, usual_curve = 4, regrouped_sum = 2;

typedef struct {
    _Alignas(64) double operands[KV_MAX_OPERANDS][KV_BLOCK], radii[KV_MAX_OPERANDS][KV_BLOCK];
    const kv_work *work;
    int64_t first;
    kv_map_block block;
} map_block;

kv_operand kv_read_arg(const kv_work *work, int k, int64_t first, int64_t count, kv_cells scratch) {
    const kv_cells *arg = &work->args[k];
    const kv_strided *view = &work->views[k];
    if (arg->values)
        return (kv_operand){
            kv_strided_read(view, arg->values, first, count, scratch.values),
            arg->radii ? kv_strided_read(view, arg->radii, first, count, scratch.radii) : NULL};
    const kv_work *fused = &work->pass->works[work->node->args[k].node];
    scratch.radii = fused->has_radii ? scratch.radii : NULL;
    kv_compute_blocks(fused, first, count, scratch);
    return (kv_operand){scratch.values, scratch.radii};
}

static void read_operands(map_block *self) {
    kv_map_block *block = &self->block;
    for (int k = 0; k < self->work->node->arg_count; k++) {
        kv_operand operand = kv_read_arg(self->work, k, self->first, block->count,
                                         (kv_cells){self->operands[k], self->radii[k]});
        block->x[k] = operand.values;
        block->r[k] = operand.radii ? operand.radii : zeros;
    }
}

static void repeat_first_operand(kv_map_block *block, int arity) {
    for (int k = arity; k < KV_MAX_OPERANDS; k++) {
        block->x[k] = block->x[0];
        block->r[k] = block->r[0];
    }
}

/* A kernel that jumps where no draw did would look far out, so draws jump wherever one could. */
KV_HOT static void lean_operand(map_block *self, int k) {
    const kv_work *work = self->work;
    kv_cells exact = work->pass->exact[work->node->args[k].node];
    if (!exact.radii)
        return;
    double scratch[2][KV_BLOCK], side = (work->pass->draw + k) % 2 ? 1 : -1;
    int64_t count = self->block.count;
    const double *x =
        kv_strided_read(&work->views[k], exact.values, self->first, count, scratch[0]);
    const double *r = kv_strided_read(&work->views[k], exact.radii, self->first, count, scratch[1]);
    bool is_float = kv_dtypes[work->node->function.operands].is_float;
    for (int64_t i = 0; i < count; i++) {
        double reach = KV_JUMP_REACH * fabs(self->block.x[k][i] - x[i]);
        reach = reach < r[i] ? reach : r[i];
        double lean = copysign(reach, side * kv_noise((uint32_t)work->pass->seed, self->first + i));
        self->operands[k][i] = is_float ? x[i] + lean : self->block.x[k][i];
    }
    self->block.x[k] = self->operands[k];
}

KV_HOT static void scale_operand(map_block *self) {
    const kv_work *work = self->work;
    const double *x = self->block.x[0], *r = self->block.r[0], share = scaled_operand * work->unit;
    int64_t count = self->block.count, first = self->first;
    uint32_t salt = work->salt + 1;
    if (work->is_draw)
        for (int64_t i = 0; i < count; i++)
            self->operands[0][i] = x[i] * (1 + share * kv_noise(salt, first + i));
    else
        for (int64_t i = 0; i < count; i++)
            self->radii[0][i] = r[i] + (fabs(x[i]) < INFINITY ? share * fabs(x[i]) : 0);
    *(work->is_draw ? &self->block.x[0] : &self->block.r[0]) =
        work->is_draw ? self->operands[0] : self->radii[0];
}

/* A power is e^(b ln a), so its error grows with the logarithm of the result. */
KV_HOT static void scale_own_errors(const map_block *self, double *restrict errors) {
    const kv_work *work = self->work;
    const double *a = self->block.x[0], *b = self->block.x[1], *y = self->block.y;
    double relative = work->relative, absolute = work->absolute;
    int64_t count = self->block.count;
    if (work->node->function.map->kind != KV_CURVES) {
        for (int64_t i = 0; i < count; i++)
            errors[i] = relative * (fabs(a[i]) + fabs(b[i]));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        errors[i] = relative * fabs(y[i]) + absolute;
    for (int64_t i = 0; work->node->arg_count > 1 && i < count; i++)
        errors[i] += y[i] != 0 ? scaled_operand * work->unit * fabs(y[i] * log(fabs(y[i]))) : 0;
}

/* A GPU's approximate instructions, where the job admits them. */
static void admit_fast_errors(const map_block *self, double *errors) {
    const kv_work *work = self->work;
    const kv_function *function = &work->node->function;
    const kv_elementwise *op = function->op->elementwise;
    if (function->map->kind != KV_CURVES ||
        !kv_has_fast_error(op, work->pass->precision->tolerance.compute, work->node->dtype))
        return;
    for (int64_t i = 0; i < self->block.count; i++) {
        double x[KV_MAX_OPERANDS + 2] = {self->block.x[0][i], self->block.x[1][i]};
        memcpy(x + function->arity, function->params, sizeof function->params);
        errors[i] = fmax(errors[i], op->fast_error(x, self->block.y[i]));
    }
}

KV_HOT static void add_own_errors(const map_block *self, double *restrict radii) {
    const kv_work *work = self->work;
    _Alignas(64) double errors[KV_BLOCK];
    double *restrict y = self->block.y;
    int64_t count = self->block.count, first = self->first;
    uint32_t salt = work->salt;
    scale_own_errors(self, errors);
    admit_fast_errors(self, errors);
    if (radii)
        for (int64_t i = 0; i < count; i++)
            radii[i] += errors[i];
    else
        for (int64_t i = 0; i < count; i++)
            y[i] += errors[i] < INFINITY ? errors[i] * kv_noise(salt, first + i) : 0;
}

/* A kernel settles every tie at a kink alike, and so does each draw. */
static void take_sides(const map_block *self) {
    double *y = self->block.y, side = self->work->pass->draw % 2;
    for (int64_t i = 0; i < self->block.count; i++)
        y[i] = self->block.x[0][i] == self->block.x[1][i] ? side : y[i];
}

static void run_block(map_block *self, double *radii) {
    const kv_work *work = self->work;
    const kv_function *function = &work->node->function;
    bool errs = work->node->errs && (radii || work->is_draw);
    assert(function->arity > 0 && function->arity == work->node->arg_count);
    read_operands(self);
    for (int k = 0; work->is_draw && kv_node_jumps(work->node) && k < function->arity; k++)
        lean_operand(self, k);
    if (errs && function->map->kind == KV_CURVES)
        scale_operand(self);
    repeat_first_operand(&self->block, function->arity);
    kv_function_apply(function, &self->block);
    if (radii)
        kv_function_spread(function, &self->block, radii);
    if (function->map->kind == KV_KINKS && work->is_draw)
        take_sides(self);
    else if (errs && function->map->kind != KV_KINKS)
        add_own_errors(self, radii);
}

static void compute_map(const kv_work *work, int64_t first, int64_t count, kv_cells into) {
    map_block self;
    self.work = work;
    self.first = first;
    self.block = (kv_map_block){count, .y = into.values, .is_wide = work->node->dtype == KV_FLOAT64,
                                .params = work->node->function.params};
    run_block(&self, into.radii);
}

void kv_compute_blocks(const kv_work *work, int64_t first, int64_t count, kv_cells into) {
    bool is_input = work->node->kind == KV_INPUT_NODE;
    for (int64_t done = 0; done < count; done += KV_BLOCK) {
        int64_t size = kv_min(KV_BLOCK, count - done);
        kv_cells cells = kv_cells_from(into, done);
        if (is_input)
            kv_view_read_reals(&work->pass->inputs[(int)work->node->number], first + done, size,
                               cells.values);
        else
            compute_map(work, first + done, size, cells);
        kv_settle_cells(work, cells, size);
    }
}

static void run_range(const void *context, int64_t first, int64_t end) {
    const kv_work *work = context;
    kv_compute_blocks(work, first, end - first, kv_cells_from(work->out, first));
}

bool kv_run_blocks(const kv_work *work) {
    return kv_run_ranges(work->pass, kv_strided_elements(&work->node->shape), KV_PASS_CHUNK,
                         run_range, work);
}

/* The catalogue's limit is what a kernel may reach. Most stay well within it, and so do draws. */
void kv_size_own_errors(kv_work *work) {
    double share = work->is_draw ? 0.25 : 1;
    work->relative = share * regrouped_sum * work->unit;
    if (!work->node->errs || work->node->function.map->kind != KV_CURVES)
        return;
    kv_limits limits = kv_op_limits(work->node->function.op, 0,
                                    kv_accumulator_of(work->node->dtype), &(kv_tolerance){0}, 1);
    work->relative = fmax(share * (2 * limits.ulp.value * work->unit + limits.rtol.value),
                          usual_curve * work->unit);
    work->absolute = share * limits.atol.value;
}
