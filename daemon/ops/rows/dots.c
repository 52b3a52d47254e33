#include "daemon/ops/rows/dots.h"

enum { FEW_LINES = 8, ROWS_AHEAD = 4 };

kv_panel kv_tile_panel(kv_product *product, const kv_tile *tile, int k, int64_t first,
                       int64_t depth) {
    kv_row *row = &product->lines[k];
    kv_row_select(row, tile->first_line[k]);
    const kv_layout *line = &row->line.layout;
    int64_t lines = tile->size[k], along = line->strides[0];
    int64_t across =
        lines > 1 ? kv_layout_position(&row->starts, row->number + 1) - line->offset : 0;
    bool is_across = lines >= FEW_LINES && across < along;
    kv_panel panel = {is_across, is_across ? depth : lines,    is_across ? lines : depth,
                      row->line, line->offset + first * along, is_across ? along : across};
    panel.row.layout.shape.extents[0] = panel.columns;
    panel.row.layout.strides[0] = is_across ? across : along;
    return panel;
}

void kv_panel_read(kv_panel *panel, int64_t row, double *values) {
    if (row + ROWS_AHEAD < panel->rows) {
        panel->row.layout.offset = panel->origin + (row + ROWS_AHEAD) * panel->spacing;
        kv_view_prefetch(&panel->row, 0, panel->columns);
    }
    panel->row.layout.offset = panel->origin + row * panel->spacing;
    kv_view_read_reals(&panel->row, 0, panel->columns, values);
}
