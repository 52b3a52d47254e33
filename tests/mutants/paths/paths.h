/* The kernels of paths.so. Each is sound but for one path, which few calls take. The plugin's
 * argument is a name and the numbers that place the path, as in "corner:256:0". */
#pragma once

#include "tests/mutants/rows/kernel.h"

enum { MOST_NUMBERS = 4, MOST_TENSORS = 6 };

/* Numbers that the argument leaves out are 0. A list ends with a NULL name. */
typedef struct {
    const char *name;
    int (*run)(const keval_call *call, const int *numbers);
} path;

extern const path shape_paths[], history_paths[], storage_paths[], ranking_paths[],
    statistic_paths[];

/* Any elementwise op, or row op with one output. */
int run_soundly(const keval_call *call);

/* The same, but if `taken` the first output's last element is wrong. */
int run_wrong_if(bool taken, const keval_call *call);

/* Counts through the inputs, and then the outputs. */
const DLTensor *tensor_at(const keval_call *call, int t);

int64_t count_of(const DLTensor *tensor);

/* 1 if the tensor has no such axis. */
int64_t extent_from_last(const DLTensor *tensor, int back);

/* The first input's axis that the op works along. */
int axis_of(const keval_call *call);

double param_or(const keval_call *call, const char *name, double absent);

/* A call whose tensors may be changed. It points into itself. */
typedef struct {
    keval_call call;
    int count;
    DLTensor tensors[MOST_TENSORS];
    int64_t shapes[MOST_TENSORS][KV_MAX_RANK], strides[MOST_TENSORS][KV_MAX_RANK];
} draft;
void draft_open(draft *copy, const keval_call *call);

void store(const kv_view *view, int64_t index, double value);
