#include "clients/cli/tensors/tensor_info.h"

#include "daemon/base/text.h"
#include "daemon/wire/npy.h"

enum { NAMES_SHOWN = 8 };

bool kv_read_npy_header(kv_tensor_file *file, const void *start, kv_error *error) {
    kv_npy_info info;
    if (!kv_npy_inspect(start, file->bytes, &info, error))
        return false;
    file->dtype = info.dtype;
    file->shape = info.shape;
    file->item_size = info.item_size;
    return true;
}

static void list_names(json_t *members, kv_error *error) {
    size_t count = 0;
    const char *name;
    json_t *member;
    json_object_foreach(members, name, member) {
        if (count++ < NAMES_SHOWN)
            kv_text_append(error->detail, sizeof error->detail, "%s%s", count > 1 ? ", " : "",
                           name);
    }
    if (count > NAMES_SHOWN)
        kv_text_append(error->detail, sizeof error->detail, " and %zu more", count - NAMES_SHOWN);
}

json_t *kv_choose_tensor(json_t *members, const char *name, kv_error *error) {
    size_t count = json_object_size(members);
    if (name && json_object_get(members, name))
        return json_object_get(members, name);
    if (!name && count == 1)
        return json_object_iter_value(json_object_iter(members));
    if (count == 0)
        kv_invalid(error, "", "it holds no tensors");
    else if (name)
        kv_invalid(error, "", "it has no tensor \"%s\", only ", name);
    else
        kv_invalid(error, "", "it holds %zu tensors, so write FILE:NAME to choose among ", count);
    list_names(members, error);
    return NULL;
}
