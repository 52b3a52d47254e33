#include "daemon/definition/trace/trace.h"

#include "daemon/definition/graph/claims.h"
#include "daemon/definition/trace/interpret.h"
#include "daemon/definition/trace/packing.h"
#include "daemon/definition/trace/reverse.h"
#include "daemon/ops/axes.h"
#include "daemon/ops/catalogue/backward.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* In elementwise steps on one element. This is hours of work, and a product of 32,768^3 fits. */
static const double most_work = 0x1p42;

typedef struct {
    kv_tracer tracer;
    kv_scope scope;
    const kv_spec *spec;
    kv_axes axes;
    kv_value inputs[KV_MAX_INPUTS];
} session;

static void bind_numbers(session *self) {
    const kv_spec *spec = self->spec;
    kv_extents extents;
    kv_axes_of(&self->axes, spec->op);
    if (!kv_extents_read(&extents, &self->axes, spec, spec->input_count, self->tracer.error))
        longjmp(self->tracer.failed, 1);
    for (int axis = 1; axis < self->axes.count; axis++)
        if (extents.extents[axis] != KV_LEFT_OUT)
            kv_scope_bind(&self->scope, self->axes.names[axis],
                          kv_whole_value(extents.extents[axis]));
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        kv_scope_bind(&self->scope, spec->op->params[i].name,
                      kv_param_value(&spec->op->params[i], spec->params[i].real));
}

static kv_term add_input(session *self, int k, kv_strided shape) {
    kv_dtype dtype = self->spec->inputs[k].dtype;
    return kv_add_node(&self->tracer, (kv_node){KV_INPUT_NODE, shape, .dtype = dtype, .fits = dtype,
                                                .inputs = UINT64_C(1) << k, .number = k});
}

/* An optional input that the job lacks is None. */
static void bind_inputs(session *self) {
    const kv_tensor_infos *infos = &self->spec->op->signature->inputs;
    for (int k = 0; k < infos->count; k++) {
        kv_value value = {.kind = KV_NONE_VALUE};
        if (k < self->spec->input_count && infos->at[k].shape) {
            kv_strided shape = {.rank = self->spec->inputs[k].shape.rank};
            memcpy(shape.extents, self->spec->inputs[k].shape.extents,
                   (size_t)shape.rank * sizeof(int64_t));
            value = kv_tensor_value(&self->tracer, add_input(self, k, shape));
        }
        self->inputs[k] = value;
        kv_scope_bind(&self->scope, infos->at[k].name, value);
    }
}

static bool is_read(const kv_graph *graph, int node) {
    for (int n = node + 1; n < graph->count; n++)
        for (int k = 0; k < graph->nodes[n].arg_count; k++)
            if (graph->nodes[n].args[k].node == node)
                return true;
    return false;
}

/* A last step's result goes straight to the output, so it needn't round to less than that holds. */
static kv_term convert_output(kv_tracer *tracer, kv_term term, kv_dtype dtype) {
    term = kv_round_decoded(tracer, term, dtype);
    kv_node *node = &tracer->graph->nodes[term.node];
    bool is_wider =
        dtype != term.dtype && kv_dtypes[dtype].is_float && kv_dtype_holds(dtype, term.dtype);
    if (is_wider && node->rounds && node->dtype == term.dtype && !is_read(tracer->graph, term.node))
        term.dtype = node->dtype = node->fits = dtype;
    term = kv_cast(tracer, term, dtype);
    bool is_whole = kv_strided_is_packed(&term.view) && term.view.offset == 0 &&
                    kv_strided_elements(&term.view) ==
                        kv_strided_elements(&tracer->graph->nodes[term.node].shape);
    for (int j = 0; j < tracer->graph->output_count; j++)
        is_whole &= tracer->graph->outputs[j].node != term.node;
    return is_whole ? term : kv_copy_term(tracer, term, dtype);
}

/* Unless it is stated, a float result has the job's dtype, if that could hold one. */
static kv_dtype output_dtype(const kv_spec *spec, int j, kv_dtype found) {
    if (spec->op->forward && !spec->outputs[j].dtype)
        return found;
    if (spec->outputs[j].dtype || spec->op->signature->outputs.at[j].dtype != KV_STEPS_DTYPE)
        return kv_tensor_dtype(spec, spec->input_count + j);
    return KV_FLOATS >> found & KV_FLOATS >> spec->dtype & 1 ? spec->dtype : found;
}

static kv_term find_output(session *self, const char *name, int j) {
    kv_tracer *tracer = &self->tracer;
    const kv_value *value = kv_scope_find(&self->scope, name);
    if (!value || (value->kind != KV_TENSOR_VALUE && value->kind != KV_NUMBER_VALUE))
        kv_trace_fail(tracer, "no step gives a tensor named \"%s\", which outputs[%d] names", name,
                      j);
    kv_term term = kv_as_tensor(tracer, *value);
    if (term.view.rank > KV_MAX_RANK)
        kv_trace_fail(tracer, "the output %s has more than the limit of %d axes", name,
                      KV_MAX_RANK);
    return term;
}

static void take_output(session *self, int j) {
    kv_tracer *tracer = &self->tracer;
    kv_term term = find_output(self, self->spec->op->signature->outputs.at[j].name, j);
    term = convert_output(tracer, term, output_dtype(self->spec, j, term.dtype));
    tracer->graph->outputs[tracer->graph->output_count++] = term;
}

/* The forward pass's outputs, in their gradients' dtypes. Gives how many have one. */
static int find_forward_outputs(session *self, kv_term *outputs) {
    const kv_signature *forward = self->spec->op->forward->signature;
    int count = 0;
    for (int j = 0; j < forward->outputs.required; j++) {
        const kv_tensor_info *info = &forward->outputs.at[j];
        kv_term found = find_output(self, info->name, j);
        if (!kv_has_gradient(info))
            continue;
        if (!kv_dtypes[found.dtype].is_float)
            kv_trace_fail(&self->tracer,
                          "%s is %s, so it has no gradient; give that dtype in outputs[%d]",
                          info->name, kv_dtypes[found.dtype].name, j);
        outputs[count] = kv_cast(&self->tracer, found,
                                 self->spec->inputs[forward->inputs.required + count].dtype);
        count++;
    }
    return count;
}

/* Binds the names of a backward pass's outputs. */
static void differentiate(session *self) {
    const kv_signature *signature = self->spec->op->signature;
    kv_term outputs[KV_MAX_OUTPUTS];
    int count = find_forward_outputs(self, outputs),
        first = self->spec->op->forward->signature->inputs.required;
    uint64_t wanted = 0;
    for (int k = 0; k < self->spec->input_count; k++)
        wanted |= (uint64_t)kv_has_gradient(&signature->inputs.at[k]) << k;
    kv_reverse *reverse = kv_reverse_new(&self->tracer, wanted);
    for (int i = 0; i < count; i++)
        kv_reverse_seed(reverse, outputs[i], add_input(self, first + i, outputs[i].view));
    kv_reverse_run(reverse);
    for (int k = 0, j = 0; k < self->spec->input_count; k++)
        if (wanted >> k & 1)
            kv_scope_bind(&self->scope, signature->outputs.at[j++].name,
                          kv_tensor_value(&self->tracer,
                                          kv_reverse_gradient(reverse, *self->inputs[k].term)));
}

static void run_steps(session *self, void *unused) {
    const char *const *steps = self->spec->op->steps;
    kv_tracer *tracer = &self->tracer;
    (void)unused;
    bind_inputs(self);
    for (tracer->step = 0; steps[tracer->step]; tracer->step++)
        kv_scope_run_text(&self->scope, steps[tracer->step]);
    tracer->at = NULL;
    if (self->spec->op->forward)
        differentiate(self);
    for (int j = 0; j < self->spec->output_count; j++)
        take_output(self, j);
    kv_graph_settle_claims(tracer->graph);
    kv_graph_mark_live(tracer->graph);
    if (kv_graph_work(tracer->graph) > most_work)
        kv_trace_fail(tracer,
                      "at these shapes the steps take %.3g operations, past the limit of 2^42",
                      kv_graph_work(tracer->graph));
}

static bool attempt(session *self, void (*work)(session *, void *), void *context) {
    if (setjmp(self->tracer.failed))
        return false;
    bind_numbers(self);
    work(self, context);
    return true;
}

static bool run_session(kv_graph *graph, const kv_spec *spec, const kv_change *change,
                        kv_error *error, void (*work)(session *, void *), void *context) {
    session self = {{graph, .dtype = spec->dtype, .differentiates = spec->op->forward,
                     .call = kv_call_by_name, .error = error},
                    {&self.tracer, .is_users = spec->op->is_custom, .change = change},
                    .spec = spec};
    *graph = (kv_graph){0};
    bool done = attempt(&self, work, context);
    kv_arena_free(&self.tracer.arena);
    if (!done)
        kv_graph_free(graph);
    if (!done && !spec->op->is_custom) /* the catalogue's steps are right, so the shapes are not */
        snprintf(error->pointer, sizeof error->pointer, "/shapes");
    return done;
}

bool kv_trace(kv_graph *graph, const kv_spec *spec, const kv_change *change, kv_error *error) {
    return run_session(graph, spec, change, error, run_steps, NULL);
}

typedef struct {
    int k;
    double *range;
} range_request;

static void evaluate_range(session *self, void *context) {
    const range_request *request = context;
    const kv_tensor_info *input = kv_tensor_info_of(self->spec, request->k);
    self->scope.is_users = false;
    for (int end = 0; end < 2; end++) {
        const kv_expression *bound =
            kv_expression_parse(&self->tracer.arena, input->range[end], self->tracer.error);
        if (!bound)
            longjmp(self->tracer.failed, 1);
        request->range[end] =
            kv_as_real(&self->tracer, kv_scope_evaluate(&self->scope, bound), "a range's end");
    }
}

bool kv_trace_range(const kv_spec *spec, int k, double *range, kv_error *error) {
    kv_graph graph;
    bool found = run_session(&graph, spec, NULL, error, evaluate_range, &(range_request){k, range});
    kv_graph_free(&graph);
    if (found)
        return true;
    error->pointer[0] = '\0';
    return kv_error_within(error, "/definition/inputs/%d/range", k);
}
