/* What the API says of ops. schema/op.json describes each. */
#pragma once

#include "daemon/base/error.h"

/* The whole reply of /v1/ops. */
char *kv_catalogue_text(void);

/* The reply of /v1/ops/NAME, for any spelling that a job takes. The error has a suggestion. */
char *kv_op_text(const char *name, kv_error *error);
