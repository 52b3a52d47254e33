/* The row ops by their definitions, sharing no code with the references. */
#pragma once

#include "tests/unit/judge/cases.h"

enum { TEXTBOOK_BITS = 4400 };

/* For float outputs. */
void textbook_result(const test_case *job, int64_t index, mpfr_t result);
