/* Where in a defined op's output the errors lie. */
#pragma once

#include "daemon/judge/compare/comparison.h"
#include "daemon/model/result.h"

/* Draws the result's map of the error, and names the wrong part if the rest is right. */
void kv_diagnose_region(const kv_comparison *comparison, kv_result *result);
