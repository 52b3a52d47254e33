/* Runs an op's screen over a chunk of rows, and its MPFR reference for one result. */
#include "daemon/ops/rows/exact.h"
#include "daemon/ops/rows/references.h"

enum {
    CHUNK_ELEMENTS = 1 << 16,
    ROW_OVERHEAD = 8, /* in elements */
    LONG_ROW = 64
};

/* The judge settles close calls while it takes a block. Each would cost a pass over the row, so a
 * row with many would take quadratic time, were the row being screened not to keep a memo. */
typedef struct {
    const kv_row *row;
    bool has_memo;
    kv_row_memo memo;
} screening;
static _Thread_local screening *in_progress;

static void open_memo(kv_row_memo *memo) {
    memo->seen = 0;
    mpfr_inits2(KV_UNROUNDED_BITS, memo->first, memo->second, (mpfr_ptr)NULL);
    mpfr_set_zero(memo->first, 1);
    mpfr_set_zero(memo->second, 1);
}

static void close_memo(screening *work) {
    if (work->has_memo)
        mpfr_clears(work->memo.first, work->memo.second, (mpfr_ptr)NULL);
}

static int64_t rows_per_chunk(const kv_rows *rows) {
    return kv_divide_up(CHUNK_ELEMENTS, rows->length + ROW_OVERHEAD);
}

int64_t kv_rows_count_chunks(const kv_operands *operands) {
    kv_rows rows = kv_rows_of(operands->spec->inputs);
    if (kv_shape_elements(&kv_wanted_output(operands)->shape) == 0)
        return 0;
    return kv_divide_up(rows.count, rows_per_chunk(&rows));
}

static const kv_reference *reference_of(const kv_operands *operands) {
    return kv_op_reference(operands->spec->op, operands->output);
}

static void screen_row(kv_row *row, kv_row_output *output) {
    screening work = {.row = row};
    in_progress = &work;
    reference_of(row->operands)->screen_row(row, output);
    if (row->result_count >= LONG_ROW)
        kv_output_flush(output);
    in_progress = NULL;
    close_memo(&work);
}

void kv_rows_read(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink) {
    kv_row_output output;
    kv_row row;
    kv_output_open(&output, operands, sink);
    kv_row_open(&row, operands, 0, &output);
    int64_t share = rows_per_chunk(&row.rows), end = kv_min((chunk + 1) * share, row.rows.count);
    for (int64_t number = chunk * share; number < end && !output.stopped; number++) {
        kv_row_select(&row, number);
        screen_row(&row, &output);
    }
    kv_output_flush(&output);
    kv_row_close(&row);
}

void kv_rows_exact(const kv_operands *operands, int64_t index, const kv_number *inputs,
                   mpfr_t result) {
    bool is_reduced = kv_wanted_output(operands)->along < 0;
    (void)inputs;
    kv_row row;
    kv_row_open(&row, operands, 0, NULL);
    kv_row_select(&row, kv_row_behind(operands, 0, index));

    screening alone = {0}, *work = &alone;
    if (in_progress && in_progress->row->operands == operands &&
        in_progress->row->number == row.number && !is_reduced)
        work = in_progress;
    if (!work->has_memo)
        open_memo(&work->memo);
    work->has_memo = true;

    int64_t position = is_reduced ? row.rows.length - 1 : index / row.rows.inner % row.rows.length;
    MPFR_DECL_INIT(value, KV_UNROUNDED_BITS);
    reference_of(operands)->exact_in_row(&row, position, &work->memo, value);
    kv_exact_round(result, value);
    close_memo(&alone);
    kv_row_close(&row);
}
