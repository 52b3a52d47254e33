/* The kinds of things that people decide. The database holds these numbers. */
#pragma once

typedef enum { KV_WAIVER, KV_RETIREMENT, KV_ACCEPTANCE, KV_RULING_END } kv_ruling_kind;
