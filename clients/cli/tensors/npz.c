/* NumPy's .npz: a zip file of .npy files. */
#include "clients/cli/tensors/archives.h"

#include <string.h>
#include <zip.h>

static zip_t *open_archive(const char *path, kv_error *error) {
    int code;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    if (archive)
        return archive;
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    kv_invalid(error, "", "it isn't a whole .npz file, as numpy.savez writes them: %s",
               zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return NULL;
}

/* Each array's index, by its name. */
static json_t *list_arrays(zip_t *archive) {
    json_t *arrays = json_object();
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, i, 0), *suffix = name ? strrchr(name, '.') : NULL;
        if (suffix && strcmp(suffix, ".npy") == 0)
            json_object_setn_new(arrays, name, suffix - name, json_integer(i));
    }
    return arrays;
}

bool kv_is_npz(const char *path) {
    char magic[4] = "";
    FILE *file = fopen(path, "re");
    bool starts_so = file && fread(magic, 1, 4, file) == 4 && memcmp(magic, "PK\3\4", 4) == 0;
    if (file)
        fclose(file);
    zip_t *archive = starts_so ? zip_open(path, ZIP_RDONLY, NULL) : NULL;
    bool is_zip = archive;
    zip_discard(archive);
    return is_zip;
}

/* Copies up to `most` bytes of the member. Its checksum is tested if they reach past its end. */
static bool copy_member(zip_t *archive, uint64_t index, uint64_t most, FILE *out, kv_error *error) {
    zip_file_t *member = zip_fopen_index(archive, index, 0);
    if (!member)
        return kv_invalid(error, "", "the array can't be unpacked: %s", zip_strerror(archive));
    char block[1 << 16];
    zip_int64_t count = 0;
    while (most &&
           (count = zip_fread(member, block, most < sizeof block ? most : sizeof block)) > 0)
        most -= fwrite(block, 1, count, out) == (size_t)count ? (uint64_t)count : most;
    if (count < 0)
        kv_invalid(error, "", "the array is damaged: %s", zip_file_strerror(member));
    zip_fclose(member);
    return count >= 0;
}

static bool read_header(zip_t *archive, kv_tensor_file *file, kv_error *error) {
    char start[KV_NPY_START + 1] = "";
    zip_stat_t status = {0};
    zip_stat_index(archive, file->place, 0, &status);
    file->bytes = status.size;
    FILE *memory = fmemopen(start, sizeof start, "w");
    bool copied = copy_member(archive, file->place, KV_NPY_START, memory, error);
    fclose(memory);
    return copied && kv_read_npy_header(file, start, error);
}

bool kv_npz_find(kv_tensor_file *file, const char *name, kv_error *error) {
    zip_t *archive = open_archive(file->path, error);
    if (!archive)
        return false;
    json_t *arrays = list_arrays(archive), *index = kv_choose_tensor(arrays, name, error);
    if (json_object_size(arrays) == 0)
        kv_invalid(error, "",
                   "it is a zip file with no .npy arrays; if torch.save wrote it, save the tensors "
                   "with safetensors instead");
    file->format = KV_NPZ;
    file->place = json_integer_value(index);
    bool found = index && read_header(archive, file, error);
    json_decref(arrays);
    zip_discard(archive);
    return found;
}

bool kv_npz_extract(const kv_tensor_file *file, FILE *out, kv_error *error) {
    zip_t *archive = open_archive(file->path, error);
    bool copied = archive && copy_member(archive, file->place, file->bytes + 1, out, error);
    zip_discard(archive);
    return copied;
}
