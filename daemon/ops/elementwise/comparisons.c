/* Comparisons and bitwise ops. */
#include "daemon/ops/elementwise/elementwise.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static unsigned order_at(const kv_arguments *arguments, bool real, int64_t i) {
    if (real) {
        double a = arguments->reals[0][i], b = arguments->reals[1][i];
        return a < b ? LESS : a > b ? GREATER : a == b ? EQUAL : UNORDERED;
    }
    int64_t order = kv_integer_order(arguments->spec->dtype);
    int64_t a = arguments->integers[0][i] ^ order, b = arguments->integers[1][i] ^ order;
    return a < b ? LESS : a > b ? GREATER : EQUAL;
}

static bool compare(const kv_arguments *arguments, kv_estimates *estimates, unsigned true_when) {
    bool real = kv_arguments_are_real(arguments);
    for (int64_t i = 0; i < arguments->count; i++)
        estimates->integers[i] = (order_at(arguments, real, i) & true_when) != 0;
    return true;
}

static bool equal(const kv_arguments *arguments, kv_estimates *estimates) {
    return compare(arguments, estimates, EQUAL);
}

static bool not_equal(const kv_arguments *arguments, kv_estimates *estimates) {
    return compare(arguments, estimates, LESS | GREATER | UNORDERED);
}

static bool less(const kv_arguments *arguments, kv_estimates *estimates) {
    return compare(arguments, estimates, LESS);
}

static bool less_or_equal(const kv_arguments *arguments, kv_estimates *estimates) {
    return compare(arguments, estimates, LESS | EQUAL);
}

static bool greater(const kv_arguments *arguments, kv_estimates *estimates) {
    return compare(arguments, estimates, GREATER);
}

static bool greater_or_equal(const kv_arguments *arguments, kv_estimates *estimates) {
    return compare(arguments, estimates, GREATER | EQUAL);
}

static int64_t bitwise_and(int64_t a, int64_t b) {
    return a & b;
}

static int64_t bitwise_or(int64_t a, int64_t b) {
    return a | b;
}

static int64_t bitwise_xor(int64_t a, int64_t b) {
    return a ^ b;
}

static bool bitwise_not(const kv_arguments *arguments, kv_estimates *estimates) {
    int64_t all_bits = arguments->spec->dtype == KV_BOOL ? 1 : -1;
    for (int64_t i = 0; i < arguments->count; i++)
        estimates->integers[i] = arguments->integers[0][i] ^ all_bits;
    return true;
}

enum { ORDERED = KV_NUMBERS | KV_BOOLS, BIT_PATTERNS = KV_INTEGERS | KV_BOOLS };

const kv_op kv_comparison_ops[] = {
    {.name = "eq",
     .aliases = "equal",
     .meaning = "a == b",
     .dtypes = ORDERED,
     .signature = &kv_binary_test,
     .elementwise = &(const kv_elementwise){.block = equal, .lookalikes = "ne"}},
    {.name = "ne",
     .aliases = "not_equal",
     .meaning = "a != b; true for NaN",
     .dtypes = ORDERED,
     .signature = &kv_binary_test,
     .elementwise = &(const kv_elementwise){.block = not_equal, .lookalikes = "eq"}},
    {.name = "lt",
     .aliases = "less",
     .meaning = "a < b",
     .dtypes = ORDERED,
     .signature = &kv_binary_test,
     .elementwise = &(const kv_elementwise){.block = less, .lookalikes = "le gt"}},
    {.name = "le",
     .aliases = "less_equal",
     .meaning = "a <= b",
     .dtypes = ORDERED,
     .signature = &kv_binary_test,
     .elementwise = &(const kv_elementwise){.block = less_or_equal, .lookalikes = "lt ge"}},
    {.name = "gt",
     .aliases = "greater",
     .meaning = "a > b",
     .dtypes = ORDERED,
     .signature = &kv_binary_test,
     .elementwise = &(const kv_elementwise){.block = greater, .lookalikes = "ge lt"}},
    {.name = "ge",
     .aliases = "greater_equal",
     .meaning = "a >= b",
     .dtypes = ORDERED,
     .signature = &kv_binary_test,
     .elementwise = &(const kv_elementwise){.block = greater_or_equal, .lookalikes = "gt le"}},
    {0},
};

const kv_op kv_bitwise_ops[] = {
    {.name = "bitwise_and",
     .aliases = "and TAND",
     .meaning = "The bits set in both",
     .dtypes = BIT_PATTERNS,
     .signature = &kv_binary,
     .elementwise =
         &(const kv_elementwise){.integer = bitwise_and, .lookalikes = "bitwise_or bitwise_xor"}},
    {.name = "bitwise_or",
     .aliases = "or TOR",
     .meaning = "The bits set in either",
     .dtypes = BIT_PATTERNS,
     .signature = &kv_binary,
     .elementwise =
         &(const kv_elementwise){.integer = bitwise_or, .lookalikes = "bitwise_and bitwise_xor"}},
    {.name = "bitwise_xor",
     .aliases = "xor TXOR",
     .meaning = "The bits set in just one",
     .dtypes = BIT_PATTERNS,
     .signature = &kv_binary,
     .elementwise =
         &(const kv_elementwise){.integer = bitwise_xor, .lookalikes = "bitwise_or bitwise_and"}},
    {.name = "bitwise_not",
     .aliases = "not invert TNOT",
     .meaning = "Every bit flipped; logical not for bool",
     .dtypes = BIT_PATTERNS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.block = bitwise_not, .lookalikes = "neg"}},
    {0},
};
