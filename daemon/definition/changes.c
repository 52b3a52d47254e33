#include "daemon/definition/changes.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/definition/trace/syntax.h"

#include <math.h>
#include <string.h>

static const char operators[] = "add sub mul true_divide",
                  sums[] = "sum mean matmul einsum linear conv1d conv2d conv3d";
static const char moves[] =
    "index reshape view flatten transpose permute T mT expand_dims unsqueeze squeeze broadcast_to "
    "shape dtype arange "
    "cast to astype float float32 float64 float16 bfloat16 full zeros ones lt le gt ge eq ne";

static const char *const confusions[][2] = {
    {"add", "sub"},    {"sub", "add"},         {"mul", "true_divide"}, {"true_divide", "mul"},
    {"sum", "mean"},   {"mean", "sum"},        {"gelu", "gelu_tanh"},  {"gelu_tanh", "gelu"},
    {"gelu", "silu"},  {"gelu", "relu"},       {"silu", "sigmoid"},    {"silu", "gelu"},
    {"silu", "relu"},  {"exp", "exp2"},        {"log", "log2"},        {"rsqrt", "sqrt"},
    {"sqrt", "rsqrt"}, {"maximum", "minimum"}, {"minimum", "maximum"}, {"tril", "triu"},
    {"triu", "tril"},  {"round", "floor"},     {"round", "trunc"},     {"softmax", "exp"}};

typedef struct {
    const kv_op *op;
    kv_changes list;
    int step;
    bool wants_scales;
} lister;

static void offer(lister *self, const kv_expression *at, kv_change change) {
    if (self->list.count % 64 == 0)
        self->list.changes =
            kv_reallocate(self->list.changes, (size_t)self->list.count + 64, sizeof change);
    change.step = self->step;
    change.start = at->start;
    change.end = at->end;
    self->list.changes[self->list.count++] = change;
}

static void offer_for_call(lister *self, const kv_expression *call) {
    int first = strcmp(call->word, "where") == 0,
        end = first ? 3 : 1 + kv_words_contain(operators, call->word);
    for (int kept = first; kept < end && kept < call->count && !kv_words_contain(moves, call->word);
         kept++)
        if (call->items[kept]->kind != KV_NUMBER_SYNTAX)
            offer(self, call, (kv_change){.kind = KV_LEAVE_OUT, .amount = kept});
    for (int shift = -1; shift <= 1 && kv_words_contain("lt le gt ge tril triu", call->word);
         shift += 2)
        offer(self, call, (kv_change){.kind = KV_SHIFT, .amount = shift});
    for (int i = 0; self->op->forward && i < call->count && i < 3; i++)
        if (call->items[i]->kind == KV_CALL_SYNTAX || call->items[i]->kind == KV_WORD_SYNTAX)
            offer(self, call->items[i], (kv_change){.kind = KV_DETACH});
    if (kv_words_contain(sums, call->word))
        offer(self, call, (kv_change){.kind = KV_DROP_A_TERM});
    for (size_t i = 0; i < sizeof confusions / sizeof *confusions; i++)
        if (strcmp(confusions[i][0], call->word) == 0)
            offer(self, call, (kv_change){.kind = KV_CALL_OTHER, .other = confusions[i][1]});
}

static bool is_worth_scaling(const lister *self, const kv_expression *at,
                             const kv_expression *parent) {
    if (at->kind == KV_CALL_SYNTAX)
        return !parent || kv_words_contain("sum mean var std", at->word);
    if (at->kind == KV_NUMBER_SYNTAX)
        return !at->is_whole ||
               (parent && parent->word && kv_words_contain(operators, parent->word));
    return at->kind == KV_WORD_SYNTAX && kv_op_param_index(self->op, at->word) >= 0;
}

static void visit(lister *self, const kv_expression *at, const kv_expression *parent) {
    for (int i = 0; i < at->count; i++)
        visit(self, at->items[i], at);
    if (self->wants_scales && is_worth_scaling(self, at, parent))
        offer(self, at, (kv_change){.kind = KV_SCALE, .amount = 1});
    else if (!self->wants_scales && at->kind == KV_CALL_SYNTAX && at->count > 0)
        offer_for_call(self, at);
}

kv_changes kv_list_changes(const kv_op *op) {
    lister self = {.op = op};
    kv_arena arena = {0};
    kv_step step;
    kv_error error;
    for (int round = 0; round < 2; round++, self.wants_scales = true)
        for (self.step = 0;
             op->steps[self.step] && kv_step_parse(&arena, op->steps[self.step], &step, &error);
             self.step++)
            visit(&self, step.value, NULL);
    kv_arena_free(&arena);
    return self.list;
}

static const kv_expression *find(const kv_expression *within, const kv_change *change) {
    if (kv_change_is_at(change, within))
        return within;
    const kv_expression *found = NULL;
    for (int i = 0; !found && i < within->count; i++)
        found = find(within->items[i], change);
    return found;
}

typedef struct {
    char text[72];
} quotation;

static quotation quote(const char *step, const kv_expression *part) {
    enum { LONGEST = 60 };
    quotation quoted = {""};
    int length = part->end - part->start;
    kv_text_append(quoted.text, sizeof quoted.text, "`%.*s%s`",
                   length > LONGEST ? LONGEST - 3 : length, step + part->start,
                   length > LONGEST ? "..." : "");
    return quoted;
}

static void describe(const char *step, const kv_expression *at, const kv_change *change, char *text,
                     size_t size) {
    int digits = 2 - (int)fmin(fmax(floor(log10(fabs(change->amount - 1))), -8), 0);
    if (change->kind == KV_LEAVE_OUT && kv_words_contain(operators, at->word))
        kv_text_append(text, size, "without %s", quote(step, at->items[change->amount == 0]).text);
    else if (change->kind == KV_LEAVE_OUT)
        kv_text_append(text, size, "with %s in place of %s",
                       quote(step, at->items[(int)change->amount]).text, quote(step, at).text);
    else if (change->kind == KV_SCALE)
        kv_text_append(text, size, "with %s times %.*g", quote(step, at).text,
                       digits + (change->amount > 1), change->amount);
    else if (change->kind == KV_DETACH)
        kv_text_append(text, size, "with no gradient through %s at column %d", quote(step, at).text,
                       at->start + 1);
    else if (change->kind == KV_SHIFT)
        kv_text_append(text, size, "with %s off by %+g", quote(step, at).text, change->amount);
    else if (change->kind == KV_CALL_OTHER)
        kv_text_append(text, size, "with %s for the %s of %s", change->other, at->word,
                       quote(step, at).text);
    else
        kv_text_append(text, size, "without the last term of each sum in %s", quote(step, at).text);
}

void kv_describe_change(const kv_op *op, const kv_change *change, char *text, size_t size) {
    kv_arena arena = {0};
    kv_step step;
    kv_error error;
    if (kv_step_parse(&arena, op->steps[change->step], &step, &error)) {
        kv_text_append(text, size, "steps[%d] ", change->step);
        describe(step.text, find(step.value, change), change, text, size);
    }
    kv_arena_free(&arena);
}
