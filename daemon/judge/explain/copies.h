/* Wrong outputs that weren't computed at all: a copy of an input, or of an earlier output. */
#pragma once

#include "daemon/judge/compare/compare.h"

enum { KV_OUTPUTS_REMEMBERED = 512 };

/* The checksums of a job's first outputs that were right. Start from all zeros. */
typedef struct {
    int count;
    uint64_t sums[KV_OUTPUTS_REMEMBERED];
} kv_right_outputs;

void kv_right_outputs_add(kv_right_outputs *earlier, uint64_t sum);

/* For a wrong output with that checksum. Each gives whether it made its diagnosis. */
bool kv_diagnose_cached(const kv_comparison *comparison, const kv_right_outputs *earlier,
                        uint64_t sum, kv_result *result);
bool kv_diagnose_input_returned(const kv_comparison *comparison, const kv_tally *tally,
                                kv_result *result);

bool kv_view_is_constant(const kv_view *view);
