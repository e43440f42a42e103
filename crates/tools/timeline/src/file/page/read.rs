//! Reads a timeline (a [`Scene`]) back from the JSON elements of its HTML page.
//!
//! The *slices* (spans of time), the *arrows* between them and the samples of counters are stored
//! by column, with delta encoding. The *outline* says which row of the page each belongs to.

use serde::Deserialize;

use super::{LABELS, OUTLINE, column, opening};
use crate::file::{Contents, Outline, ReadError, require};
use crate::kernels::Launch;
use crate::scene::{Arrow, Category, Cause, Scene, Slice};

#[derive(Deserialize)]
struct Labels {
    names: Vec<String>,
    /// The first release wrote neither these nor their column.
    #[serde(default)]
    launches: Vec<Launch>,
    categories: Vec<Category>,
    causes: Vec<Cause>,
}

pub fn read(page: &str) -> Result<Scene, ReadError> {
    if !page.contains(&opening(LABELS)) {
        return Err(ReadError::Foreign(String::new()));
    }
    let outline = Outline::parse(element(page, OUTLINE)?)?;
    let Labels { names, launches, categories, causes } = element(page, LABELS)?;
    let fields = ["start", "length", "delay", "command", "size", "name", "status", "category"];
    let slices = rows(page, fields)?.map(|row| {
        let [start, length, delay, command, size, name, status, category] = row;
        Some(Slice {
            start,
            end: start.checked_add(length)?,
            queued: start.checked_sub(delay)?,
            command,
            size,
            name: name.try_into().ok()?,
            launch: None,
            status: status.cast_signed().try_into().ok()?,
            category: *categories.get(category as usize)?,
        })
    });
    let out_of_range = || ReadError::Changed("a number is out of range");
    let mut slices = slices.collect::<Option<Vec<_>>>().ok_or_else(out_of_range)?;
    if !launches.is_empty() {
        // These count from 1, and 0 stands for none.
        for (slice, [number]) in slices.iter_mut().zip(rows(page, ["launch"])?) {
            slice.launch = u32::try_from(number).map_err(|_| out_of_range())?.checked_sub(1);
        }
    }
    let arrows = rows(page, ["from", "to", "cause"])?.map(|[from, to, cause]| {
        let cause = *causes.get(cause as usize)?;
        Some(Arrow { from: from.try_into().ok()?, to: to.try_into().ok()?, cause })
    });
    let arrows = arrows.collect::<Option<_>>().ok_or_else(out_of_range)?;
    let samples = rows(page, ["time", "count"])?.map(Into::into).collect();
    outline.fill(Contents { names, launches, slices, arrows, samples })
}

/// The rows of the columns with these names, with the delta encoding undone.
fn rows<const N: usize>(
    page: &str,
    names: [&str; N],
) -> Result<impl Iterator<Item = [u64; N]>, ReadError> {
    let columns = names.iter().map(|name| element(page, &column(name)));
    let columns: Vec<Vec<i64>> = columns.collect::<Result<_, _>>()?;
    let length = columns[0].len();
    require(columns.iter().all(|column| column.len() == length), "columns differ in length")?;
    Ok((0..length).scan([0_u64; N], move |row, index| {
        *row = std::array::from_fn(|field| row[field].wrapping_add_signed(columns[field][index]));
        Some(*row)
    }))
}

/// Parses the JSON in the element with this id. The writer escapes every `<` in text, so a search
/// finds only the real tags.
fn element<'a, T: Deserialize<'a>>(page: &'a str, id: &str) -> Result<T, ReadError> {
    let json = page.split_once(&opening(id)).and_then(|(_, rest)| rest.split_once('<'));
    Ok(serde_json::from_str(json.ok_or(ReadError::CutShort)?.0)?)
}
