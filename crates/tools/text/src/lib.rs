//! Formats numbers and tables, as `sluice bench` and `sluice trace` print them.

/// A time, such as `1.25 ms`.
pub fn time(nanoseconds: f64) -> String {
    if nanoseconds == 0.0 {
        return "0 ns".into();
    }
    scaled(nanoseconds, 1000.0, &[" ns", " µs", " ms", " s"])
}

/// An amount of memory, such as `12 B` or `4.00 KiB`.
pub fn bytes(count: f64) -> String {
    if count.abs() < 1024.0 {
        return format!("{count:.0} B");
    }
    scaled(count, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"])
}

/// A number to about three significant digits.
pub fn number(value: f64) -> String {
    let decimals = [9.995, 99.95].iter().filter(|&&bound| value.abs() < bound).count();
    format!("{value:.decimals$}")
}

/// A count with its noun, such as `1 call` or `2 calls`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Replaces control characters, for text of the user's that ends up in a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// `value` in the largest of the `units` that it reaches. Each is `step` times the one before.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value.abs() >= step && !larger.is_empty() => {
            scaled(value / step, step, larger)
        }
        _ => number(value) + units[0],
    }
}

/// The widths of a table whose first column is aligned left, and whose others are aligned right.
///
/// Short cells are given room to spare, so that tables below one another mostly line up, and so
/// that any figure fits.
pub struct Columns(Vec<usize>);

impl Columns {
    /// Wide enough for these rows.
    pub fn fitting(rows: &[Vec<String>]) -> Self {
        let width = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells
                .map(|cell| cell.chars().count())
                .fold(if column == 0 { 32 } else { 9 }, usize::max)
        };
        Self((0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect())
    }

    /// One row, with its cells padded.
    pub fn line(&self, row: &[String]) -> String {
        let pad =
            |(column, cell): (usize, &String)| match (column, self.0.get(column).unwrap_or(&0)) {
                (0, width) => format!("{cell:<width$}"),
                (_, width) => format!("  {cell:>width$}"),
            };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned()
    }
}

/// The lines of a table, in [`Columns`] that fit it.
pub fn align(rows: &[Vec<String>]) -> Vec<String> {
    let columns = Columns::fitting(rows);
    rows.iter().map(|row| columns.line(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits_and_a_unit_that_suits() {
        let times = [42.1, 9999.0, 123_400.0, 2.5e9, 5e12].map(time);
        assert_eq!(times, ["42.1 ns", "10.0 µs", "123 µs", "2.50 s", "5000 s"]);
        assert_eq!([0.0, -4096.0, 3e6].map(bytes), ["0 B", "-4.00 KiB", "2.86 MiB"]);
    }
}
