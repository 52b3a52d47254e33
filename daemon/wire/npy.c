#include "daemon/wire/npy.h"

#include "daemon/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[6] = "\x93NUMPY";

/* NumPy's kind of each dtype. It has no bfloat16 or 8-bit floats, and saves them as void. */
static char kind_of(kv_dtype dtype) {
    if (kv_dtypes[dtype].is_float)
        return kv_dtypes[dtype].dlpack.code == kDLFloat ? 'f' : 'V';
    return dtype == KV_BOOL ? 'b' : KV_UNSIGNED & 1U << dtype ? 'u' : 'i';
}

bool kv_npy_has_magic(const void *bytes, uint64_t size) {
    return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

kv_npy_prefix kv_npy_header(kv_dtype dtype, const kv_shape *shape) {
    enum { LEAD = 10, ALIGNMENT = 64 };
    kv_npy_prefix prefix = {0};
    char *text = prefix.bytes + LEAD, kind = kind_of(dtype);
    size_t room = sizeof prefix.bytes - LEAD, item_size = kv_dtypes[dtype].size;
    kv_text_append(text, room, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                   item_size == 1 || kind == 'V' ? '|' : '<', kind, item_size);
    for (int axis = 0; axis < shape->rank; axis++)
        kv_text_append(text, room, "%" PRId64 ",", shape->extents[axis]);
    kv_text_append(text, room, ")}");
    size_t length = strlen(text);
    prefix.size = (LEAD + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    memset(text + length, ' ', prefix.size - LEAD - length);
    prefix.bytes[prefix.size - 1] = '\n';
    memcpy(mempcpy(prefix.bytes, magic, sizeof magic),
           (char[]){1, 0, (char)(prefix.size - LEAD), 0}, LEAD - sizeof magic);
    return prefix;
}

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* The header is a Python dict of three known keys. This gives the text of one's value, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found || (found[strlen(key)] != '\'' && found[strlen(key)] != '"'))
        return "";
    const char *colon = skip_spaces(found + strlen(key) + 1);
    return *colon == ':' ? skip_spaces(colon + 1) : "";
}

static bool parse_descr(const char *text, kv_npy_info *info) {
    if (*text != '\'' && *text != '"')
        return false;
    char quote = *text++;
    info->big_endian = *text == '>';
    text += *text && strchr("<>|=", *text);
    if (!text[0] || !text[1] || !strchr("1248", text[1]) || text[2] != quote)
        return false;
    info->item_size = (size_t)(text[1] - '0');
    if (text[0] == 'V')
        return info->item_size <= 2;
    if (text[0] == 'f' && info->item_size == 1)
        info->dtype = KV_FLOAT8_E5M2; /* the one type that ml_dtypes saves as a float */
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (kind_of(dtype) == text[0] && kv_dtypes[dtype].size == info->item_size)
            info->dtype = dtype;
    return info->dtype;
}

static bool parse_shape(const char *text, kv_shape *shape) {
    if (*text != '(')
        return false;
    for (text = skip_spaces(text + 1); *text != ')'; text = skip_spaces(text + (*text == ','))) {
        if (!isdigit((unsigned char)*text) || shape->rank == KV_MAX_RANK)
            return false;
        char *end;
        errno = 0;
        shape->extents[shape->rank++] = strtoll(text, &end, 10);
        text = skip_spaces(end + (*end == 'L')); /* as Python 2 wrote them */
        if (errno || (*text != ',' && *text != ')'))
            return false;
    }
    return true;
}

static bool parse_header(const char *header, kv_npy_info *info, kv_error *error) {
    const char *descr = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    info->fortran_order = strncmp(order, "True", 4) == 0;
    if (!*descr || (!info->fortran_order && strncmp(order, "False", 5) != 0))
        return kv_fail(error, KV_INVALID, "the .npy header has no descr or fortran_order");
    if (!parse_descr(descr, info))
        return kv_fail(error, KV_INVALID, "the .npy file's dtype, %.*s, is none of kevald's",
                       (int)strcspn(descr, ",}"), descr);
    return parse_shape(value_of(header, "shape"), &info->shape) ||
           kv_fail(error, KV_INVALID, "the .npy header has no shape of up to %d axes", KV_MAX_RANK);
}

static bool copy_header(const unsigned char *file, uint64_t size, char *header, kv_npy_info *info,
                        kv_error *error) {
    if (!kv_npy_has_magic(file, size) || size < 12)
        return kv_fail(error, KV_INVALID, "this isn't a .npy file, as numpy.save writes them");
    int version = file[6];
    if (version < 1 || version > 3)
        return kv_fail(error, KV_INVALID, ".npy version %d is unknown: 1 to 3 are read", version);
    uint64_t lead = version == 1 ? 10 : 12, length = 0;
    for (uint64_t i = lead; i > 8; i--)
        length = length << 8 | file[i - 1];
    if (length >= KV_NPY_MAX_HEADER || lead + length > size)
        return kv_fail(error, KV_INVALID,
                       "the .npy header of %" PRIu64 " bytes is cut off, or past the limit of %d",
                       length, KV_NPY_MAX_HEADER - 1);
    *(char *)mempcpy(header, file + lead, length) = '\0';
    info->data_offset = lead + length;
    return true;
}

bool kv_npy_inspect(const void *file, uint64_t size, kv_npy_info *info, kv_error *error) {
    char header[KV_NPY_MAX_HEADER] = "";
    *info = (kv_npy_info){0};
    if (!copy_header(file, size, header, info, error) || !parse_header(header, info, error))
        return false;
    uint64_t needed, found = size - info->data_offset;
    if (__builtin_mul_overflow(kv_shape_elements(&info->shape), info->item_size, &needed))
        needed = UINT64_MAX;
    return needed == found ||
           kv_fail(error, KV_INVALID,
                   "the .npy file has %" PRIu64 " bytes of data, and its shape %s needs %" PRIu64,
                   found, kv_shape_format(&info->shape).text, needed);
}

/* The types that NumPy lacks travel as raw items, or viewed as integers of their size. */
static bool check_dtype(const kv_npy_info *info, kv_dtype dtype, kv_error *error) {
    bool holds_bits = !kv_dtypes[info->dtype].is_float && info->dtype != KV_BOOL;
    if (info->dtype == dtype ||
        (kind_of(dtype) == 'V' && holds_bits && info->item_size == kv_dtypes[dtype].size))
        return true;
    return kv_fail(error, KV_INVALID,
                   "the .npy file's dtype is %s with %zu-byte items, and the tensor's is %s with "
                   "%zu-byte items",
                   info->dtype ? kv_dtypes[info->dtype].name : "raw", info->item_size,
                   kv_dtypes[dtype].name, kv_dtypes[dtype].size);
}

static kv_shape squeezed(const kv_shape *shape) {
    kv_shape few = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->extents[axis] != 1)
            few.extents[few.rank++] = shape->extents[axis];
    return few;
}

/* A flat array, or one that differs by axes of 1, can only mean one thing. */
static bool check_shape(const kv_npy_info *info, const kv_view *view, kv_error *error) {
    const kv_shape *wanted = &view->layout.shape;
    kv_shape found = squeezed(&info->shape), needed = squeezed(wanted);
    if (kv_shape_equal(&found, &needed) ||
        (info->shape.rank == 1 && info->shape.extents[0] == kv_shape_elements(wanted)))
        return true;
    return kv_fail(error, KV_INVALID,
                   "the .npy file's shape is %s, and the tensor's is %s (%" PRIu64 " bytes)",
                   kv_shape_format(&info->shape).text, kv_shape_format(wanted).text,
                   (uint64_t)kv_shape_elements(wanted) * info->item_size);
}

/* Reversing the axes makes row-major order column-major. */
static kv_layout transposed(const kv_layout *layout) {
    kv_layout reversed = *layout;
    for (int axis = 0, rank = layout->shape.rank; axis < rank; axis++) {
        reversed.shape.extents[axis] = layout->shape.extents[rank - 1 - axis];
        reversed.strides[axis] = layout->strides[rank - 1 - axis];
    }
    return reversed;
}

static void swap_bytes(char *items, int64_t count, size_t size) {
    for (char *item = items; item < items + (size_t)count * size; item += size)
        for (size_t i = 0; i < size / 2; i++) {
            char byte = item[i];
            item[i] = item[size - 1 - i];
            item[size - 1 - i] = byte;
        }
}

bool kv_npy_load(const void *file, uint64_t size, const kv_view *view, kv_error *error) {
    kv_npy_info info;
    if (!kv_npy_inspect(file, size, &info, error) || !check_dtype(&info, view->dtype, error) ||
        !check_shape(&info, view, error))
        return false;
    kv_view target = *view;
    if (info.fortran_order && info.shape.rank > 1)
        target.layout = transposed(&view->layout);
    target.layout = kv_layout_coalesce(&target.layout);
    const char *data = (const char *)file + info.data_offset;
    for (int64_t first = 0, total = kv_shape_elements(&info.shape); first < total;
         first += KV_BLOCK) {
        uint64_t block[KV_BLOCK]; /* the file's items may be misaligned */
        int64_t count = total - first < KV_BLOCK ? total - first : KV_BLOCK;
        memcpy(block, data + (size_t)first * info.item_size, (size_t)count * info.item_size);
        if (info.big_endian)
            swap_bytes((char *)block, count, info.item_size);
        kv_view_scatter(&target, first, count, block);
    }
    return true;
}
