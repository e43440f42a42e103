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

/// `value` in the largest of the `units` that it reaches. Each is `step` times the one before.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value.abs() >= step && !larger.is_empty() => {
            scaled(value / step, step, larger)
        }
        _ => number(value) + units[0],
    }
}

/// The lines of a table whose first column is aligned left, and whose others are aligned right.
///
/// Short cells are given room to spare, so that tables below one another mostly line up.
pub fn align(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize, least: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).fold(least, usize::max)
    };
    let pad = |(column, cell): (usize, &String)| match column {
        0 => format!("{cell:<0$}", width(column, 32)),
        _ => format!("  {cell:>0$}", width(column, 9)),
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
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
