/* What a backend is, for this folder alone. */
#pragma once

#include "daemon/backend/plugin.h"
#include "kernels/builtin/builtin.h"

struct kv_backend {
    char name[KV_NAME_SIZE];
    kv_backend_kind kind;
    const kv_builtin_isa *isa; /* built in only */
    kv_plugin *plugin;         /* plugins only */
    kv_bank_pool *pool;        /* the registry's */
};
