/* safetensors: the length of a JSON header in 8 bytes, that header, and then the elements. */
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/tensors/archives.h"
#include "daemon/base/memory.h"
#include "daemon/wire/npy.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MAX_HEADER = 100000000 /* the format's own limit */ };

static const char *const dtype_names[KV_DTYPE_END] = {[KV_FLOAT64] = "F64",
                                                      [KV_FLOAT32] = "F32",
                                                      [KV_FLOAT16] = "F16",
                                                      [KV_BFLOAT16] = "BF16",
                                                      [KV_FLOAT8_E4M3FN] = "F8_E4M3",
                                                      [KV_FLOAT8_E5M2] = "F8_E5M2",
                                                      [KV_INT64] = "I64",
                                                      [KV_INT32] = "I32",
                                                      [KV_INT16] = "I16",
                                                      [KV_INT8] = "I8",
                                                      [KV_UINT8] = "U8",
                                                      [KV_BOOL] = "BOOL",
                                                      [KV_UINT16] = "U16",
                                                      [KV_UINT32] = "U32",
                                                      [KV_UINT64] = "U64"};

/* NULL if the file doesn't start with one. `end` is where the elements begin. */
static json_t *read_header(const char *path, uint64_t *end) {
    FILE *file = kv_open(path, "re");
    uint64_t length = 0;
    json_t *header = NULL;
    if (fread(&length, LENGTH_BYTES, 1, file) == 1 && (length = le64toh(length)) <= MAX_HEADER &&
        (long long)length + LENGTH_BYTES <= kv_file_size(path) && ungetc(getc(file), file) == '{') {
        char *text = kv_allocate(length + 1, 1);
        header = json_loadb(text, fread(text, 1, length, file),
                            JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
        free(text);
    }
    kv_close(file, path);
    *end = LENGTH_BYTES + length;
    return header;
}

/* An empty header is too little to go by: the int64 elements 2 and 32123 spell one. */
bool kv_is_safetensors(const char *path) {
    uint64_t end;
    json_t *header = read_header(path, &end);
    bool has_entries = json_object_size(header) > 0;
    json_decref(header);
    return has_entries;
}

static bool read_dtype(const json_t *entry, kv_tensor_file *file, kv_error *error) {
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (dtype_names[dtype] && kv_text_is(entry, "dtype", dtype_names[dtype]))
            file->dtype = dtype;
    file->item_size = kv_dtypes[file->dtype].size;
    return file->dtype || kv_invalid(error, "", "the tensor's dtype, \"%s\", is none of kevald's",
                                     kv_text_at(entry, "dtype"));
}

static bool read_shape(const json_t *list, kv_shape *shape, kv_error *error) {
    bool valid = json_is_array(list) && json_array_size(list) <= KV_MAX_RANK;
    for (size_t axis = 0; valid && axis < json_array_size(list); axis++) {
        const json_t *extent = json_array_get(list, axis);
        valid = json_is_integer(extent) && json_integer_value(extent) >= 0;
        shape->extents[shape->rank++] = json_integer_value(extent);
    }
    return valid || kv_invalid(error, "", "the tensor has no shape of up to %d axes", KV_MAX_RANK);
}

static bool read_place(const json_t *offsets, uint64_t start, kv_tensor_file *file,
                       kv_error *error) {
    uint64_t first = json_integer_value(json_array_get(offsets, 0)), needed;
    uint64_t last = json_integer_value(json_array_get(offsets, 1)), stored = file->bytes - start;
    if (__builtin_mul_overflow(kv_shape_elements(&file->shape), file->item_size, &needed) ||
        last < first || last - first != needed)
        return kv_invalid(error, "", "the tensor's data_offsets don't fit its shape %s",
                          kv_shape_format(&file->shape).text);
    file->place = start + first;
    file->bytes = needed;
    return last <= stored || kv_invalid(error, "", "it is cut off before the tensor's end");
}

bool kv_safetensors_find(kv_tensor_file *file, const char *name, kv_error *error) {
    uint64_t start;
    json_t *header = read_header(file->path, &start);
    if (!header)
        return kv_invalid(error, "", "it doesn't start with a whole safetensors header");
    json_object_del(header, "__metadata__");
    json_t *entry = kv_choose_tensor(header, name, error);
    file->format = KV_SAFETENSORS;
    bool found = entry && read_dtype(entry, file, error) &&
                 read_shape(kv_at(entry, "shape"), &file->shape, error) &&
                 read_place(kv_at(entry, "data_offsets"), start, file, error);
    json_decref(header);
    return found;
}

bool kv_safetensors_extract(const kv_tensor_file *file, FILE *out, kv_error *error) {
    kv_npy_prefix prefix = kv_npy_header(file->dtype, &file->shape);
    fwrite(prefix.bytes, 1, prefix.size, out);
    return kv_copy_part(file->path, file->place, file->bytes, out) ||
           kv_invalid(error, "", "it is cut off before the tensor's end");
}
