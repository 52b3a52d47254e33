/* Labels as the store takes them. */
#pragma once

#include "daemon/store/records.h"
#include "daemon/wire/request.h"

/* `labels` is an object of strings, or NULL. Gives their number. */
int kv_labels_list(json_t *labels, kv_label list[KV_MAX_LABELS]);
