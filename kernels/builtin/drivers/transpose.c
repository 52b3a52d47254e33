#include "kernels/builtin/drivers/transpose.h"

#include "kernels/tensor/bits.h"

/* Lines walked at once: no more than a cache set holds, as power-of-two strides share one. */
enum { BAND = 8 };

bool kv_view_is_transposed(const kv_view *view) {
    int rank = view->layout.shape.rank;
    return rank >= 2 && view->layout.strides[rank - 2] == 1 && view->layout.strides[rank - 1] > 1;
}

typedef struct {
    char *data;
    int64_t line_count, stride;
} lines;

KV_INLINE void transpose_band(lines to, lines from, int64_t start, int64_t width, size_t size) {
    for (int64_t line = 0; line < to.line_count; line++) {
        uint64_t gathered[BAND]; /* so that they are stored at once */
        for (int64_t i = 0; i < width; i++)
            memcpy((char *)gathered + (size_t)i * size,
                   from.data + (size_t)((start + i) * from.stride + line) * size, size);
        memcpy(to.data + (size_t)(line * to.stride + start) * size, gathered, (size_t)width * size);
    }
}

KV_INLINE void transpose_sized(lines to, lines from, size_t size) {
    int64_t start = 0;
    for (; start + BAND <= from.line_count; start += BAND)
        transpose_band(to, from, start, BAND, size);
    transpose_band(to, from, start, from.line_count - start, size);
}

static void transpose(lines to, lines from, size_t size) {
    if (size == 8)
        transpose_sized(to, from, 8);
    else if (size == 4)
        transpose_sized(to, from, 4);
    else if (size == 2)
        transpose_sized(to, from, 2);
    else
        transpose_sized(to, from, 1);
}

/* Copies whole rows of one matrix, or else a piece of one row. Gives the number of elements. */
static int64_t copy_rectangle(const kv_view *view, int64_t first, int64_t count, char *packed,
                              bool to_view) {
    int last = view->layout.shape.rank - 1;
    int64_t length = view->layout.shape.extents[last],
            height = view->layout.shape.extents[last - 1];
    int64_t width = kv_min(count, length - first % length);
    int64_t row_count =
        width < length ? 1 : kv_min(count / length, height - first / length % height);
    lines rows = {packed, row_count, width};
    lines columns = {kv_view_element(view, first), width, view->layout.strides[last]};
    transpose(to_view ? columns : rows, to_view ? rows : columns, kv_dtypes[view->dtype].size);
    return row_count * width;
}

void kv_view_copy_transposed(const kv_view *view, int64_t first, int64_t count, void *packed,
                             bool to_view) {
    for (int64_t done = 0; done < count;)
        done +=
            copy_rectangle(view, first + done, count - done,
                           (char *)packed + (size_t)done * kv_dtypes[view->dtype].size, to_view);
}
