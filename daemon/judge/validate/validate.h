/* Checks a spec and fills in its defaults. */
#pragma once

#include "daemon/ops/op.h"

/* A second call changes nothing. It doesn't look the backend up. Quick enough for the loop thread.
 */
bool kv_spec_validate(kv_spec *spec, kv_error *error);
