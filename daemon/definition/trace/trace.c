#include "daemon/definition/trace/trace.h"

#include "daemon/definition/trace/interpret.h"
#include "daemon/ops/axes.h"

#include <math.h>
#include <string.h>

/* In elementwise steps on one element. This is hours of work, and a product of 32,768^3 fits. */
static const double most_work = 0x1p42;

typedef struct {
    kv_tracer tracer;
    kv_scope scope;
    const kv_spec *spec;
    kv_axes axes;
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
    for (int i = 0; i < kv_op_param_count(spec->op); i++) {
        const kv_param_info *param = &spec->op->params[i];
        double number = spec->params[i].real;
        bool is_whole = number == floor(number) && fabs(number) < 0x1p53;
        kv_dtype dtype = param->type == KV_PARAM_BOOLEAN ? KV_BOOL
                         : is_whole                      ? KV_INT64
                                                         : KV_FLOAT64;
        kv_scope_bind(&self->scope, param->name,
                      (kv_value){KV_NUMBER_VALUE, dtype, .number = number});
    }
}

/* An optional input that the job lacks is None. */
static void bind_inputs(session *self) {
    const kv_tensor_infos *infos = &self->spec->op->signature->inputs;
    for (int k = 0; k < infos->count; k++) {
        kv_value value = {.kind = KV_NONE_VALUE};
        if (k < self->spec->input_count) {
            const kv_tensor_spec *input = &self->spec->inputs[k];
            kv_node node = {
                KV_INPUT_NODE,        {.rank = input->shape.rank}, .dtype = input->dtype,
                .fits = input->dtype, .inputs = UINT64_C(1) << k,  .number = k};
            memcpy(node.shape.extents, input->shape.extents, sizeof input->shape.extents);
            value = kv_tensor_value(&self->tracer, kv_add_node(&self->tracer, node));
        }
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
    if (spec->outputs[j].dtype || spec->op->signature->outputs.at[j].dtype != KV_STEPS_DTYPE)
        return kv_tensor_dtype(spec, spec->input_count + j);
    return KV_FLOATS >> found & KV_FLOATS >> spec->dtype & 1 ? spec->dtype : found;
}

static void take_output(session *self, int j) {
    kv_tracer *tracer = &self->tracer;
    const char *name = self->spec->op->signature->outputs.at[j].name;
    const kv_value *value = kv_scope_find(&self->scope, name);
    if (!value || (value->kind != KV_TENSOR_VALUE && value->kind != KV_NUMBER_VALUE))
        kv_trace_fail(tracer, "no step gives a tensor named \"%s\", which outputs[%d] names", name,
                      j);
    kv_term term = kv_as_tensor(tracer, *value);
    if (term.view.rank > KV_MAX_RANK)
        kv_trace_fail(tracer, "the output %s has more than the limit of %d axes", name,
                      KV_MAX_RANK);
    term = convert_output(tracer, term, output_dtype(self->spec, j, term.dtype));
    tracer->graph->outputs[tracer->graph->output_count++] = term;
}

static void run_steps(session *self, void *unused) {
    const char *const *steps = self->spec->op->steps;
    kv_tracer *tracer = &self->tracer;
    (void)unused;
    bind_inputs(self);
    for (tracer->step = 0; steps[tracer->step]; tracer->step++) {
        kv_step step;
        if (!kv_step_parse(&tracer->arena, steps[tracer->step], &step, tracer->error))
            longjmp(tracer->failed, 1);
        kv_scope_run(&self->scope, &step);
    }
    tracer->at = NULL;
    for (int j = 0; j < self->spec->output_count; j++)
        take_output(self, j);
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
    session self = {{graph, .dtype = spec->dtype, .call = kv_call_by_name, .error = error},
                    {&self.tracer, .is_users = true, .change = change},
                    .spec = spec};
    *graph = (kv_graph){0};
    bool done = attempt(&self, work, context);
    kv_arena_free(&self.tracer.arena);
    if (!done)
        kv_graph_free(graph);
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
