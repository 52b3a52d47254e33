/* The parsers that face other people's bytes. Each target aborts if a promise is broken. */
#pragma once

#include "daemon/base/error.h"

#include <stddef.h>

typedef struct {
    const char *name; /* its seeds are in seeds/NAME */
    void (*run)(const char *bytes, size_t size);
} kv_fuzz_target;

/* Ends with a NULL name. */
extern const kv_fuzz_target kv_fuzz_targets[];

void kv_fuzz_require(bool holds, const char *promise, const char *evidence);
void kv_fuzz_check_refusal(const kv_error *error);

void kv_fuzz_steps(const char *bytes, size_t size);
