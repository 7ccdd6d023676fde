//! Columns of text, laid out as kubectl does.

use comfy_table::presets::NOTHING;
use comfy_table::{Row, Table};

/// Cells are shown as they are, so users' text must already be printable.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = impl Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table.add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}
