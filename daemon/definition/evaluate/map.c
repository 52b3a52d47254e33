#include "daemon/definition/evaluate/nodes.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "daemon/ops/limits.h"

#include <assert.h>
#include <math.h>

static const double zeros[KV_BLOCK];

/* In units of one operation's error. Kernels compute e^x as 2^(x log2 e), which rounds x again. */
static const double scaled_operand = 2, usual_curve = 4, regrouped_sum = 2;

typedef struct {
    const kv_work *work;
    double relative, absolute; /* a curve's own error, at most */
} map_work;

typedef struct {
    const map_work *shared;
    int64_t first;
    kv_map_block block;
    double operands[KV_MAX_OPERANDS][KV_BLOCK], radii[KV_MAX_OPERANDS][KV_BLOCK];
} map_block;

static void read_operands(map_block *self) {
    const kv_work *work = self->shared->work;
    kv_map_block *block = &self->block;
    for (int k = 0; k < work->node->arg_count; k++) {
        const kv_strided *view = &work->views[k];
        block->x[k] = kv_strided_read(view, work->args[k].values, self->first, block->count,
                                      self->operands[k]);
        block->r[k] = work->args[k].radii ? kv_strided_read(view, work->args[k].radii, self->first,
                                                            block->count, self->radii[k])
                                          : zeros;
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
    const kv_work *work = self->shared->work;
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
    const kv_work *work = self->shared->work;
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
KV_HOT static void size_own_errors(const map_block *self, double *restrict errors) {
    const kv_work *work = self->shared->work;
    const double *a = self->block.x[0], *b = self->block.x[1], *y = self->block.y;
    double relative = self->shared->relative, absolute = self->shared->absolute;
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
    const kv_work *work = self->shared->work;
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
    const kv_work *work = self->shared->work;
    double errors[KV_BLOCK], *restrict y = self->block.y;
    int64_t count = self->block.count, first = self->first;
    uint32_t salt = work->salt;
    size_own_errors(self, errors);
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
    double *y = self->block.y, side = self->shared->work->pass->draw % 2;
    for (int64_t i = 0; i < self->block.count; i++)
        y[i] = self->block.x[0][i] == self->block.x[1][i] ? side : y[i];
}

static void run_block(map_block *self) {
    const kv_work *work = self->shared->work;
    const kv_function *function = &work->node->function;
    double *radii = work->out.radii ? work->out.radii + self->first : NULL;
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
    kv_settle(work, self->first, self->block.count);
}

static void run_range(const void *context, int64_t first, int64_t end) {
    map_block self;
    self.shared = context;
    const kv_work *work = self.shared->work;
    for (self.first = first; self.first < end; self.first += KV_BLOCK) {
        self.block = (kv_map_block){
            kv_min(KV_BLOCK, end - self.first), .y = work->out.values + self.first,
            .is_wide = work->node->dtype == KV_FLOAT64, .params = work->node->function.params};
        run_block(&self);
    }
}

/* The catalogue's limit is what a kernel may reach. Most stay well within it, and so do draws. */
static map_work size_curve(const kv_work *work) {
    kv_limits limits = kv_op_limits(work->node->function.op, 0,
                                    kv_accumulator_of(work->node->dtype), &(kv_tolerance){0}, 1);
    double share = work->is_draw ? 0.25 : 1;
    return (map_work){work,
                      fmax(share * (2 * limits.ulp.value * work->unit + limits.rtol.value),
                           usual_curve * work->unit),
                      share * limits.atol.value};
}

bool kv_run_map(const kv_work *work) {
    map_work shared = {work, .relative = (work->is_draw ? 0.25 : 1) * regrouped_sum * work->unit};
    if (work->node->errs && work->node->function.map->kind == KV_CURVES)
        shared = size_curve(work);
    return kv_run_ranges(work->pass, kv_strided_elements(&work->node->shape), KV_PASS_CHUNK,
                         run_range, &shared);
}
