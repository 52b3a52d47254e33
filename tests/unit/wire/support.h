/* JSON in these tests is written with single quotes, which stand for double ones. */
#pragma once

#include "daemon/judge/judge.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/wire/request.h"

#include <criterion/criterion.h>

json_t *parsed(const char *text);

/* Read and validated. */
kv_request valid_job(const char *text);

/* Its canonical form, parsed. It frees the request. */
json_t *canonical_json(kv_request *request);

/* Takes `actual`, and compares it. */
void expect_text(char *actual, const char *expected);

/* Takes `actual`, and compares its text. */
void expect_json(json_t *actual, const char *expected);

void expect_error(const kv_error *error, const char *pointer, const char *words);
