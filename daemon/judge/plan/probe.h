#pragma once

#include "daemon/ops/op.h"

typedef struct {
    const char *purpose; /* static text, such as "many rows" */
    kv_spec spec;        /* a validated single case that replays alone */
} kv_probe;

typedef struct {
    kv_probe *probes;
    int count, capacity;
} kv_plan;
