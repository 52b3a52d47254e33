/* One job's stored files by name, whether each is a file of its own or a part of a bundle. The
 * bundles are numbered from 0, and their parts are named as files would be. These block. */
#pragma once

#include "daemon/jobs/bundle.h"
#include "daemon/jobs/spool.h"

/* Start with a spool and a job, and close it afterwards. */
typedef struct {
    kv_spool *spool;
    const char *job;
    bool is_read;
    int bundles;
    kv_parts parts; /* of those */
} kv_holdings;

/* Takes in the bundles that are new. The first look-up does this unasked. */
bool kv_holdings_update(kv_holdings *self, kv_error *error);
void kv_holdings_close(kv_holdings *self);

kv_file_name kv_holdings_next_bundle(const kv_holdings *self);

bool kv_holdings_have(kv_holdings *self, kv_file_name name);

/* These two give KV_NOT_FOUND if there is no such file. The caller closes the descriptor. */
bool kv_holdings_open(kv_holdings *self, kv_file_name name, kv_file_range *range, kv_error *error);
bool kv_holdings_map(kv_holdings *self, kv_file_name name, kv_mapping *mapping, kv_error *error);
