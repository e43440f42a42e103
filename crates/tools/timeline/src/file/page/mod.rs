//! A timeline as one self-contained HTML page.
//!
//! The data follows the markup as JSON, in elements that `page/data.js` reads. The *slices* (spans
//! of time) and the *arrows* between them are stored by column, with delta encoding. That keeps
//! them short, and lets the page parse millions a column at a time.

mod read;
mod write;

pub use self::read::read;
pub use self::write::write_page;

/// The element that has the texts which the page shows.
const LABELS: &str = "labels";
/// The element that only [`read`] needs.
const OUTLINE: &str = "outline";

/// The id of a column's element.
fn column(name: &str) -> String {
    format!("column-{name}")
}

/// The tag that opens the element with this id.
fn opening(id: &str) -> String {
    format!(r#"<script type="application/json" id="{id}">"#)
}
