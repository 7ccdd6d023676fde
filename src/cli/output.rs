//! Printing a command's result.

use std::io::Write;
use std::{fmt, io};

use comfy_table::presets::NOTHING;
use comfy_table::{Row, Table};
use serde::Serialize;

// A doc comment here would replace the help of the commands that flatten it.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl OutputArgs {
    /// Prints `result` as JSON, or else what `text` writes, without colour unless a terminal takes it.
    pub fn print<T: Serialize>(
        &self,
        result: &T,
        text: impl Fn(&T, &mut fmt::Formatter) -> fmt::Result,
    ) -> io::Result<()> {
        match self.output {
            Format::Text => {
                anstream::stdout().write_all(fmt::from_fn(|out| text(result, out)).to_string().as_bytes())
            }
            Format::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(result)?),
        }
    }
}

/// Columns laid out as kubectl does. Cells are shown as they are, so users' text must already be printable.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = impl Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table.add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}
