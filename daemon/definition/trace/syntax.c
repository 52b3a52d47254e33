#include "daemon/definition/trace/syntax.h"

#include "daemon/base/text.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    kv_arena *arena;
    const char *text, *at, *token_end;
    int nesting;
    kv_error *error;
    jmp_buf failed; /* the arena owns all that a parse allocates, so it can be left at any point */
} parser;

/* In rising order of how tightly they bind. */
enum { COMPARE = 1, OR, XOR, AND, SHIFT, SUM, PRODUCT, UNARY, POWER };

/* Each comes before any that starts it. */
static const struct {
    const char *symbol, *function;
    int level;
} operators[] = {{"**", "pow", POWER},
                 {"//", "floor_divide", PRODUCT},
                 {"<<", "left_shift", SHIFT},
                 {">>", "right_shift", SHIFT},
                 {"<=", "le", COMPARE},
                 {">=", "ge", COMPARE},
                 {"==", "eq", COMPARE},
                 {"!=", "ne", COMPARE},
                 {"<", "lt", COMPARE},
                 {">", "gt", COMPARE},
                 {"|", "bitwise_or", OR},
                 {"^", "bitwise_xor", XOR},
                 {"&", "bitwise_and", AND},
                 {"+", "add", SUM},
                 {"-", "sub", SUM},
                 {"*", "mul", PRODUCT},
                 {"/", "true_divide", PRODUCT},
                 {"%", "remainder", PRODUCT},
                 {"@", "matmul", PRODUCT}};

static _Noreturn void fail(parser *self, const char *problem) {
    kv_invalid(self->error, "", "column %d: %s", (int)(self->at - self->text) + 1, problem);
    longjmp(self->failed, 1);
}

/* What to write for the Python that steps lack, or NULL. */
static const char *advice_on(const char *text) {
    static const char *const advice[][2] = {
        {"and ", "write (a) & (b) for \"and\""},
        {"&&", "write (a) & (b) for \"&&\""},
        {"or ", "write (a) | (b) for \"or\""},
        {"||", "write (a) | (b) for \"||\""},
        {"not ", "write ~(a) for \"not\""},
        {"is ", "write == for \"is\""},
        {"if ", "steps have no branches; write where(condition, a, b)"},
        {"for ", "steps have no loops; work on whole tensors"},
        {"return ", "a step names its result, as in y = x * 2; list that name in outputs"},
        {";", "give each step as a text of its own"}};
    for (size_t i = 0; i < sizeof advice / sizeof *advice; i++)
        if (strncmp(text, advice[i][0], strlen(advice[i][0])) == 0)
            return advice[i][1];
    return NULL;
}

static void refuse_python(parser *self) {
    if (advice_on(self->at))
        fail(self, advice_on(self->at));
}

static _Noreturn void expected(parser *self, const char *wanted) {
    char problem[120] = "";
    refuse_python(self);
    if (!*self->at)
        kv_text_append(problem, sizeof problem, "expected %s, but the step ends", wanted);
    else if (isascii(*self->at) && !isgraph(*self->at))
        kv_text_append(problem, sizeof problem, "expected %s, not a control character", wanted);
    else if (isascii(*self->at))
        kv_text_append(problem, sizeof problem, "expected %s, not \"%c\"", wanted, *self->at);
    else
        kv_text_append(problem, sizeof problem, "expected %s, not a character beyond ASCII",
                       wanted);
    fail(self, problem);
}

static void advance(parser *self, size_t length) {
    self->token_end = self->at += length;
    while (*self->at && strchr(" \t\r\n#", *self->at))
        self->at += *self->at == '#' ? strcspn(self->at, "\n") : 1;
}

static bool take(parser *self, const char *symbol) {
    bool found = strncmp(self->at, symbol, strlen(symbol)) == 0;
    if (found)
        advance(self, strlen(symbol));
    return found;
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isascii(text[length]) && (isalnum(text[length]) || text[length] == '_'))
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

bool kv_is_name(const char *text) {
    return *text && word_length(text) == strlen(text);
}

static const char *take_word(parser *self) {
    size_t length = word_length(self->at);
    if (length == 0)
        expected(self, "a name");
    const char *word = kv_arena_text(self->arena, self->at, length);
    advance(self, length);
    return word;
}

static kv_expression *make(parser *self, kv_syntax_kind kind, const char *word, const char *start,
                           kv_expression **items, int count) {
    kv_expression *made = kv_arena_allocate(self->arena, 1, sizeof *made);
    int offset = (int)(start - self->text);
    *made = (kv_expression){kind,
                            word,
                            .count = count,
                            .start = offset,
                            .column = offset,
                            .end = (int)(self->token_end - self->text),
                            .items = kv_arena_allocate(self->arena, (size_t)count, sizeof(void *))};
    for (int i = 0; i < count; i++) {
        made->items[i] = items[i];
        made->depth = items[i]->depth >= made->depth ? items[i]->depth + 1 : made->depth;
    }
    if (made->depth > KV_MAX_STEP_DEPTH)
        fail(self, "this is nested more than 100 deep; split it into several steps");
    return made;
}

static kv_expression *parse_level(parser *self, int level);

static kv_expression *parse_bound(parser *self) {
    if (*self->at && strchr(":,]", *self->at))
        return make(self, KV_WORD_SYNTAX, "None", self->at, NULL, 0);
    return parse_level(self, COMPARE);
}

static kv_expression *parse_slice(parser *self) {
    const char *start = self->at;
    kv_expression *parts[3] = {*self->at == ':' ? parse_bound(self) : parse_level(self, COMPARE)};
    if (*self->at != ':')
        return parts[0];
    for (int i = 1; i < 3; i++)
        parts[i] = take(self, ":") ? parse_bound(self)
                                   : make(self, KV_WORD_SYNTAX, "None", self->at, NULL, 0);
    return make(self, KV_SLICE_SYNTAX, NULL, start, parts, 3);
}

static kv_expression *parse_argument(parser *self) {
    const char *after = self->at + word_length(self->at);
    after += strspn(after, " \t");
    const char *keyword =
        after > self->at && *after == '=' && after[1] != '=' ? take_word(self) : NULL;
    if (keyword)
        take(self, "=");
    kv_expression *argument = parse_level(self, COMPARE);
    argument->keyword = keyword;
    return argument;
}

static kv_expression *parse_plain(parser *self) {
    return parse_level(self, COMPARE);
}

/* Up to and including `closer`. `first`, if there is one, goes before them. */
static kv_expression *parse_items(parser *self, kv_expression *first, const char *start,
                                  kv_expression *(*parse_item)(parser *), const char *closer) {
    kv_expression *items[KV_MAX_ITEMS] = {first};
    int count = first != NULL;
    while (!take(self, closer)) {
        if (count == KV_MAX_ITEMS)
            fail(self, "this has more than the limit of 64 items");
        items[count++] = parse_item(self);
        if (!take(self, ",") && *self->at != *closer)
            expected(self, *closer == ')' ? "\",\" or \")\"" : "\",\" or \"]\"");
    }
    return make(self, KV_LIST_SYNTAX, NULL, start, items, count);
}

static kv_expression *as_call(parser *self, kv_expression *list, const char *function,
                              const char *column) {
    list->kind = KV_CALL_SYNTAX;
    list->word = function;
    list->column = (int)(column - self->text);
    return list;
}

static kv_expression *parse_number(parser *self) {
    const char *start = self->at;
    char *end;
    double value = strtod(start, &end);
    advance(self, (size_t)(end - start));
    if (word_length(end))
        expected(self, "an operator");
    kv_expression *number = make(self, KV_NUMBER_SYNTAX, NULL, start, NULL, 0);
    number->number = value;
    number->is_whole = start[1] == 'x' || strspn(start, "0123456789") == (size_t)(end - start);
    return number;
}

static kv_expression *parse_text(parser *self) {
    const char *start = self->at, *end = strchr(start + 1, *start);
    if (!end)
        fail(self, "this quote is never closed");
    advance(self, (size_t)(end + 1 - start));
    return make(self, KV_TEXT_SYNTAX,
                kv_arena_text(self->arena, start + 1, (size_t)(end - start - 1)), start, NULL, 0);
}

static kv_expression *parse_group(parser *self, const char *start) {
    kv_expression *first = *self->at == ')' ? NULL : parse_plain(self);
    if (first && take(self, ")")) {
        first->start = (int)(start - self->text);
        first->end = (int)(self->token_end - self->text);
        return first;
    }
    if (first && !take(self, ","))
        expected(self, "\")\"");
    return parse_items(self, first, start, parse_plain, ")");
}

/* Pasted code keeps its libraries' prefixes, save where the step would mean something else. */
static void skip_namespaces(parser *self) {
    static const char *const unlike[][2] = {
        {"np.var(", "NumPy's var has another default; write var(x, axis, correction=0)"},
        {"np.std(", "NumPy's std has another default; write std(x, axis, correction=0)"},
        {"F.pad(",
         "PyTorch's pad lists its widths in another way; write pad(x, [[before, after], ...])"},
        {"torch.nn.functional.pad(",
         "PyTorch's pad lists its widths in another way; write pad(x, [[before, after], ...])"},
        {"torch.split(", "PyTorch's split takes sizes; write chunk(x, parts, axis), or slices"},
        {"torch.take(", "PyTorch's take flattens; write take(flatten(x), indices)"}};
    for (size_t i = 0; i < sizeof unlike / sizeof *unlike; i++)
        if (strncmp(self->at, unlike[i][0], strlen(unlike[i][0])) == 0)
            fail(self, unlike[i][1]);
    static const char *const namespaces[] = {"np.", "numpy.", "torch.",   "nn.",    "functional.",
                                             "F.",  "math.",  "special.", "linalg."};
    for (size_t i = 0; i < sizeof namespaces / sizeof *namespaces; i++)
        take(self, namespaces[i]);
}

static kv_expression *parse_atom(parser *self) {
    const char *start = self->at;
    if (take(self, "..."))
        return make(self, KV_WORD_SYNTAX, "...", start, NULL, 0);
    if (isdigit((unsigned char)start[*start == '.']))
        return parse_number(self);
    if (*start == '"' || *start == '\'')
        return parse_text(self);
    if (take(self, "("))
        return parse_group(self, start);
    if (take(self, "["))
        return parse_items(self, NULL, start, parse_plain, "]");
    if (!word_length(start) || strncmp(start, "not ", 4) == 0)
        expected(self, "a value");
    skip_namespaces(self);
    const char *word = take_word(self);
    return take(self, "(")
               ? as_call(self, parse_items(self, NULL, start, parse_argument, ")"), word, start)
               : make(self, KV_WORD_SYNTAX, word, start, NULL, 0);
}

/* max(x, 1).indices is max(x, 1)[1]. */
static kv_expression *name_result(parser *self, kv_expression *call, const char *start, int which) {
    kv_expression *pair[] = {call, make(self, KV_NUMBER_SYNTAX, NULL, self->token_end, NULL, 0)};
    pair[1]->number = which;
    pair[1]->is_whole = true;
    return make(self, KV_CALL_SYNTAX, "index", start, pair, 2);
}

static kv_expression *parse_postfix(parser *self) {
    const char *start = self->at;
    kv_expression *value = parse_atom(self);
    for (const char *column = self->at;; column = self->at) {
        if (take(self, "[")) {
            value =
                as_call(self, parse_items(self, value, start, parse_slice, "]"), "index", column);
        } else if (take(self, ".")) {
            const char *method = take_word(self);
            if (value->kind == KV_CALL_SYNTAX &&
                (strcmp(method, "values") == 0 || strcmp(method, "indices") == 0)) {
                value = name_result(self, value, start, *method == 'i');
                continue;
            }
            value = take(self, "(") ? parse_items(self, value, start, parse_argument, ")")
                                    : make(self, KV_LIST_SYNTAX, NULL, start, &value, 1);
            as_call(self, value, method, column + 1);
        } else {
            return value;
        }
    }
}

static kv_expression *parse_unary(parser *self) {
    const char *start = self->at;
    if (take(self, "+"))
        return parse_level(self, UNARY);
    if (!take(self, "-") && !take(self, "~"))
        return parse_postfix(self);
    kv_expression *operand = parse_level(self, UNARY);
    return make(self, KV_CALL_SYNTAX, *start == '-' ? "neg" : "bitwise_not", start, &operand, 1);
}

static int find_operator(const parser *self, int least_level) {
    if (!*self->at || !strchr("*/<>=!|^&+-%@", *self->at) || advice_on(self->at))
        return -1;
    for (int i = 0; i < (int)(sizeof operators / sizeof *operators); i++)
        if (strncmp(self->at, operators[i].symbol, strlen(operators[i].symbol)) == 0)
            return operators[i].level >= least_level ? i : -1;
    return -1;
}

static kv_expression *parse_level(parser *self, int level) {
    if (++self->nesting > KV_MAX_STEP_DEPTH)
        fail(self, "this is nested more than 100 deep; split it into several steps");
    const char *start = self->at;
    kv_expression *pair[2] = {parse_unary(self)};
    bool compared = false;
    for (int i; (i = find_operator(self, level)) >= 0;) {
        const char *column = self->at;
        if (compared && operators[i].level == COMPARE)
            fail(self, "comparisons don't chain; write (a < b) & (b < c)");
        compared |= operators[i].level == COMPARE;
        take(self, operators[i].symbol);
        pair[1] = parse_level(self, operators[i].level == POWER ? UNARY : operators[i].level + 1);
        pair[0] = as_call(self, make(self, KV_LIST_SYNTAX, NULL, start, pair, 2),
                          operators[i].function, column);
    }
    self->nesting--;
    return pair[0];
}

static kv_expression *parse_name(parser *self) {
    const char *start = self->at;
    return make(self, KV_WORD_SYNTAX, take_word(self), start, NULL, 0);
}

static void parse_step(parser *self, kv_step *step, bool has_names) {
    advance(self, 0);
    if (has_names) {
        refuse_python(self);
        step->names = parse_name(self);
        if (*self->at == '[')
            fail(self, "a step can't change part of a tensor; use where, concat or scatter");
        if (take(self, ","))
            step->names = parse_items(self, step->names, self->text, parse_name, "=");
        else if (!take(self, "="))
            expected(self, "\"=\", as in y = x * 2");
    }
    step->value = parse_plain(self);
    if (*self->at)
        expected(self, "an operator");
}

static bool parse(kv_arena *arena, const char *text, kv_step *step, bool has_names,
                  kv_error *error) {
    parser self = {arena, .error = error};
    self.at = self.text = step->text = kv_arena_text(arena, text, strlen(text));
    if (setjmp(self.failed))
        return false;
    parse_step(&self, step, has_names);
    return true;
}

bool kv_step_parse(kv_arena *arena, const char *text, kv_step *step, kv_error *error) {
    return parse(arena, text, step, true, error);
}

kv_expression *kv_expression_parse(kv_arena *arena, const char *text, kv_error *error) {
    kv_step step;
    return parse(arena, text, &step, false, error) ? step.value : NULL;
}
