#include "clients/cli/tensors/tensor_file.h"

#include "clients/cli/files.h"
#include "clients/cli/tensors/archives.h"
#include "daemon/wire/npy.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A file's name may have colons too, so the longest path that exists is the one. */
static bool find_file(kv_tensor_file *file, const char *source, const char **name) {
    snprintf(file->path, sizeof file->path, "%s", source);
    for (char *colon; kv_file_size(file->path) < 0; *colon = '\0') {
        colon = strrchr(file->path, ':');
        if (!colon)
            return false;
        *name = source + (colon - file->path) + 1;
    }
    file->bytes = kv_file_size(file->path);
    return true;
}

static bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

/* Headerless elements may start like a .npy file by chance, but are never a valid one. */
static bool read_lone_tensor(kv_tensor_file *file, kv_error *error) {
    char start[KV_NPY_START] = "";
    FILE *stream = kv_open(file->path, "re");
    bool has_magic = kv_npy_has_magic(start, fread(start, 1, sizeof start, stream));
    kv_close(stream, file->path);
    file->format = has_magic && kv_read_npy_header(file, start, error) ? KV_NPY : KV_HEADERLESS;
    return file->format || !has_magic || !has_suffix(file->path, ".npy");
}

bool kv_tensor_file_open(kv_tensor_file *file, const char *source, kv_error *error) {
    const char *name = NULL;
    *file = (kv_tensor_file){0};
    if (!find_file(file, source, &name))
        return kv_fail(error, KV_NOT_FOUND, "there is no such regular file");
    if (has_suffix(file->path, ".npz") || kv_is_npz(file->path))
        return kv_npz_find(file, name, error);
    if (has_suffix(file->path, ".safetensors") || kv_is_safetensors(file->path))
        return kv_safetensors_find(file, name, error);
    if (name)
        return kv_invalid(error, "", "only .npz and safetensors files hold tensors by name");
    return read_lone_tensor(file, error);
}

const char *kv_tensor_file_unpack(const kv_tensor_file *file, kv_error *error) {
    static char path[PATH_MAX];
    if (file->format != KV_NPZ && file->format != KV_SAFETENSORS)
        return file->path;
    snprintf(path, sizeof path, "%s/member.npy", kv_scratch_folder());
    FILE *out = kv_open(path, "we");
    bool whole = file->format == KV_NPZ ? kv_npz_extract(file, out, error)
                                        : kv_safetensors_extract(file, out, error);
    kv_close(out, path);
    return whole ? path : NULL;
}

static bool write_elements(const kv_tensor_file *file, const char *npy, FILE *out,
                           kv_error *error) {
    size_t size = kv_file_size(npy), count = kv_shape_elements(&file->shape);
    char *whole = malloc(size), *elements = malloc(count * file->item_size + 1);
    kv_dtype of_its_size = file->item_size == 1 ? KV_FLOAT8_E4M3FN : KV_BFLOAT16;
    kv_view view = {file->dtype ? file->dtype : of_its_size, kv_layout_contiguous(&file->shape),
                    elements};
    FILE *in = kv_open(npy, "re");
    bool loaded = whole && elements ? kv_npy_load(whole, fread(whole, 1, size, in), &view, error)
                                    : kv_fail(error, KV_TOO_LARGE, "it doesn't fit in memory");
    kv_close(in, npy);
    if (loaded)
        fwrite(elements, file->item_size, count, out);
    free(whole);
    free(elements);
    return loaded;
}

bool kv_tensor_file_write_raw(const kv_tensor_file *file, const char *path, kv_error *error) {
    const char *alone = kv_tensor_file_unpack(file, error);
    if (!alone)
        return false;
    FILE *out = kv_open(path, "we");
    bool written = file->format ? write_elements(file, alone, out, error)
                                : kv_copy_part(alone, 0, file->bytes, out) ||
                                      kv_invalid(error, "", "it shrank while it was read");
    kv_close(out, path);
    return written;
}
