/* Looks for one change to a defined op's steps under which a wrong output would be right. */
#pragma once

#include "daemon/judge/compare/comparison.h"
#include "daemon/model/result.h"

void kv_diagnose_single_change(const kv_comparison *comparison, kv_executor *executor,
                               kv_result *result);
