#include "daemon/jobs/labels.h"

int kv_labels_list(json_t *labels, kv_label list[KV_MAX_LABELS]) {
    int count = 0;
    for (void *at = json_object_iter(labels); at && count < KV_MAX_LABELS;
         at = json_object_iter_next(labels, at))
        list[count++] =
            (kv_label){json_object_iter_key(at), json_string_value(json_object_iter_value(at))};
    return count;
}
