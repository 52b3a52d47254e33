/* The confinement's Landlock half: files, and signals and local sockets where the kernel can. */
#pragma once

#include "daemon/base/error.h"

/* Takes kv_confine's words. It does nothing on a kernel without Landlock. */
bool kv_restrict_files(char *const *words, bool network, kv_error *error);
