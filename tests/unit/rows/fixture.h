/* Row-op cases in memory, and their textbook results. */
#pragma once

#include "daemon/ops/reference.h"

typedef struct {
    kv_spec spec;
    kv_operands operands;
} row_case;

/* A spec whose inputs all take this shape, as far as the op allows. */
kv_spec row_spec(const char *op, kv_dtype dtype, kv_shape shape, uint64_t seed);

/* Validates `spec`, which the case then owns, and generates its inputs. */
void row_case_open(row_case *job, kv_spec spec);
void row_case_close(row_case *job);

/* Runs every chunk of the reference. */
void row_case_screen(const row_case *job, kv_reference_sink *sink);

enum { TEXTBOOK_BITS = 4400 };

/* A float output by the op's definition, sharing no code with the reference. */
void textbook_result(const row_case *job, int64_t index, mpfr_t result);
