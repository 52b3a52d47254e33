/* What a kernel offers, between options and a job's fields. */
#pragma once

#include "clients/cli/json.h"
#include "clients/cli/options.h"

/* From --bounds, --layouts, --rank, --in-place and --min-coverage. */
void kv_set_offer(json_t *spec, const kv_arguments *arguments);

/* The options that stand for an object's `bounds`, `layouts` and `rank`. */
kv_value_text kv_offer_as_options(const json_t *offer);
