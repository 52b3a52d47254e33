/* What a plugin may do. docs/reference/confinement.md says what that stops, and what it doesn't. */
#pragma once

#include "daemon/base/error.h"

/* Confines this process and its children for good, by the words that protocol.h describes, which
 * end with NULL. With none it does nothing. Call it before any thread starts, as Landlock binds
 * only its caller. */
bool kv_confine(char *const *words, kv_error *error);
