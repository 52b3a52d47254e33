/* The daemon's shared buffers as the plugin sees them: each region between guard pages. */
#pragma once

#include "daemon/runner/protocol.h"

#include <stdbool.h>

/* Maps new buffers, closing their descriptors, and moves the guards. False with errno set. */
bool kv_regions_update(const kv_runner_region *regions, const kv_runner_buffers *buffers);

/* Makes a region one guard, until the next update. */
void kv_regions_close(int region);
bool kv_regions_is_closed(int region);

char *kv_regions_base(int region);

/* The region whose guards hold the address, or -1. Safe in a signal handler. */
int kv_regions_find_guard(uintptr_t address);
