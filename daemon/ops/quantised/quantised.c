#include "daemon/ops/quantised/quantised.h"

#include "daemon/base/arena.h"
#include "daemon/base/text.h"
#include "daemon/ops/axes.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef enum { QUANTIZE, DEQUANTIZE, MATMUL, VERB_END } verb;
static const char *const verb_names[VERB_END] = {"quantize", "dequantize", "quantized_matmul"};

enum { MOST_STEPS = 32 };

typedef struct {
    kv_op op;
    const kv_quantised_format *format;
    verb verb;
    kv_signature signature;
    kv_tensor_info inputs[2 * KV_MAX_PACKED], outputs[KV_MAX_PACKED];
    const char *steps[MOST_STEPS + 1];
    int step_count;
} format_op;

static struct {
    kv_arena arena;
    format_op *ops; /* each format's, by verb */
    size_t count;
} table;

__attribute__((format(printf, 1, 2))) static char *spell(const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return kv_arena_text(&table.arena, text, strlen(text));
}

static void add_steps(format_op *self, const char *text) {
    char *rest = kv_arena_text(&table.arena, text, strlen(text));
    while (rest && self->step_count < MOST_STEPS) {
        rest += strspn(rest, " ");
        self->steps[self->step_count++] = strsep(&rest, ";");
    }
}

static void add_input(format_op *self, kv_tensor_info tensor) {
    self->inputs[self->signature.inputs.count++] = tensor;
}

static void add_output(format_op *self, kv_tensor_info tensor) {
    self->outputs[self->signature.outputs.count++] = tensor;
}

static kv_tensor_info plain_tensor(const char *name, const char *shape) {
    return (kv_tensor_info){name, shape, .is_constant = true};
}

static int count_tensors(const kv_quantised_format *format) {
    int count = 0;
    while (count < KV_MAX_PACKED && format->tensors[count].name)
        count++;
    return count;
}

static void add_claim(format_op *self, const kv_tensor_info *tensor) {
    char extents[64] = "";
    for (const char *at = tensor->shape; *at; at++)
        kv_text_append(extents, sizeof extents, "%s",
                       *at == ' '   ? ", "
                       : *at == '/' ? " // "
                       : *at == '*' ? " * "
                                    : (char[]){*at, '\0'});
    add_steps(self,
              spell("%s = claim([%s], %s)", tensor->name, extents, kv_dtypes[tensor->fixed].name));
}

static bool check_min_scale(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return (params[0].real >= 0 && isfinite(params[0].real)) ||
           kv_invalid(error, "/params/min_scale", "min_scale must be finite, and at least 0");
}

/* Its steps read the kernel's bytes as dequantize would, to see which way it settled each tie. */
static void lay_out_quantize(format_op *self) {
    const kv_quantised_format *format = self->format;
    const kv_param_info *param = &format->quantiser_param;
    self->op.meaning = spell("Rounds x to a format: %s", format->meaning);
    self->op.tolerance_note = "exact";
    self->op.alternatives_note = "Either side of a tie";
    self->op.params[0] = *param;
    self->op.check_params = param->name && !param->words ? check_min_scale : NULL;
    add_input(self, plain_tensor("x", format->is_transposed ? "k n" : "n k"));
    for (int t = 0; t < count_tensors(format); t++)
        (t < format->written ? add_output : add_input)(self, format->tensors[t]);
    for (int t = 0; t < format->written; t++)
        add_claim(self, &format->tensors[t]);
    add_steps(self, format->constants);
    add_steps(self, format->read);
    add_steps(self, format->choose);
    add_steps(self, format->write);
}

static void lay_out_dequantize(format_op *self) {
    const kv_quantised_format *format = self->format;
    self->op.meaning = spell("The values that a format holds: %s", format->meaning);
    for (int t = 0; t < count_tensors(format); t++)
        add_input(self, format->tensors[t]);
    add_output(self, plain_tensor("y", format->is_transposed ? "k n" : "n k"));
    add_steps(self, format->constants);
    add_steps(self, format->read);
    add_steps(self, format->decode);
}

/* Adds a packed factor's tensors, and the step that decodes them into the first one's name. */
static void add_factor(format_op *self, const kv_quantised_format *format, bool is_x) {
    char names[80] = "";
    for (int t = 0; t < count_tensors(format); t++) {
        kv_tensor_info tensor = format->tensors[t];
        if (is_x) {
            tensor.name = t ? spell("x_%s", tensor.name) : "x";
            tensor.shape = *tensor.shape == 'n' ? spell("m%s", tensor.shape + 1) : tensor.shape;
        }
        add_input(self, tensor);
        kv_text_append(names, sizeof names, "%s, ", tensor.name);
    }
    add_steps(self, spell("%s = dequantize(%sformat='%s')", is_x ? "x" : "w", names, format->name));
}

/* Each dot product then has 2k terms. */
static void add_split_weights(format_op *self) {
    const kv_quantised_format *format = self->format;
    for (int t = 0; t < count_tensors(format); t++)
        add_input(self, format->tensors[t]);
    add_steps(self, format->constants);
    add_steps(self, format->read);
    add_steps(self, format->split);
    add_steps(self, "x = concat([x, x], -1); w = concat(terms, -1)");
}

static void lay_out_matmul(format_op *self) {
    const kv_quantised_format *format = self->format;
    self->op.meaning = spell("x times %sthe values that a format holds: %s",
                             format->is_transposed ? "" : "the transpose of ", format->meaning);
    if (format->x_format)
        add_factor(self, kv_format_find(format->x_format), true);
    else
        add_input(self, plain_tensor("x", "m k"));
    if (format->x_rounding) {
        self->op.params[0] = (kv_param_info){
            "quantize_x", NULL, KV_PARAM_BOOLEAN, 1,
            .meaning = "Whether x is first rounded to 8 bits by blocks, as on ggml's CPU backend"};
        add_steps(self, format->constants);
        add_steps(self, format->x_rounding);
    }
    if (format->split)
        add_split_weights(self);
    else
        add_factor(self, format, false);
    add_output(self, (kv_tensor_info){"y", "m n", KV_WIDENED, .is_constant = true});
    add_steps(self, "y = x @ mT(w)");
}

static bool check_blocks(const kv_spec *spec, kv_error *error) {
    const kv_quantised_format *format = kv_format_of(spec->op);
    kv_axes axes;
    kv_extents extents;
    kv_axes_of(&axes, spec->op);
    if (!kv_extents_read(&extents, &axes, spec, spec->input_count, error))
        return false;
    int64_t k = extents.extents[kv_axes_find(&axes, "k")];
    return k % format->block == 0 ||
           kv_invalid(error, "/shapes", "%s needs k to be a multiple of %d, but it is %" PRId64,
                      format->name, format->block, k);
}

static void build_op(format_op *self, const kv_quantised_format *format, verb action) {
    static void (*const lay_out[VERB_END])(format_op *) = {lay_out_quantize, lay_out_dequantize,
                                                           lay_out_matmul};
    const char *name = verb_names[action];
    *self =
        (format_op){{format == kv_formats ? name : spell("%s:%s", name, format->name),
                     .signature = &self->signature, .dtypes = KV_FLOATS & ~(1U << KV_FLOAT64),
                     .check_shapes = check_blocks, .steps = self->steps},
                    format,
                    action,
                    .signature = {{.at = self->inputs}, {.at = self->outputs}, .usual_rank = 2}};
    lay_out[action](self);
    self->signature.inputs.required = self->signature.inputs.count;
    self->signature.outputs.required = self->signature.outputs.count;
}

static void build_table(void) {
    while (kv_formats[table.count / VERB_END].name)
        table.count += VERB_END;
    table.ops = kv_arena_allocate(&table.arena, table.count, sizeof *table.ops);
    for (size_t i = 0; i < table.count; i++)
        build_op(&table.ops[i], &kv_formats[i / VERB_END], i % VERB_END);
}

static const format_op *all_ops(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_table);
    return table.ops;
}

static const kv_op *op_of(const kv_quantised_format *format, size_t action) {
    return format ? &all_ops()[(size_t)(format - kv_formats) * VERB_END + action].op : NULL;
}

const kv_op *kv_quantised_at(size_t index) {
    return index < VERB_END ? op_of(kv_formats, index) : NULL;
}

const kv_op *kv_quantised_find(const char *name) {
    size_t length = strcspn(name, ":");
    for (size_t action = 0; action < VERB_END; action++)
        if (strlen(verb_names[action]) == length &&
            strncasecmp(name, verb_names[action], length) == 0)
            return op_of(name[length] ? kv_format_find(name + length + 1) : kv_formats, action);
    return NULL;
}

const kv_quantised_format *kv_format_of(const kv_op *op) {
    return op->check_shapes == check_blocks && !op->forward ? ((const format_op *)op)->format
                                                            : NULL;
}

const kv_op *kv_op_in_format(const kv_op *op, const char *format, kv_error *error) {
    const kv_quantised_format *found = kv_format_find(format);
    kv_suggestion suggestion = {.typed = format, .listed_by = "`keval ops dequantize`"};
    for (const kv_quantised_format *each = kv_formats; !found && each->name; each++)
        kv_suggestion_offer(&suggestion, each->name);
    if (!found)
        kv_invalid(error, "", "there is no format \"%.40s\"%s", format,
                   kv_suggestion_hint(&suggestion).text);
    return op_of(found, ((const format_op *)op)->verb);
}
