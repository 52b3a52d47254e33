/* The confinement's seccomp half: the network, and what Landlock doesn't cover on every kernel. */
#pragma once

#include "daemon/base/error.h"

bool kv_restrict_system_calls(bool network, kv_error *error);
