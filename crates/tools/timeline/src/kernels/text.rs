//! The kernels of a trace as text: for each, its sizes, and its *variants* (its code for some facts
//! of a launch) with the vectoriser's remarks.

use sluice_text::{counted, printable, time};

use super::{Kernel, LaunchSizes, Remark, Totals, Variant};

/// Generated source may be one endless line, so only so many characters of it are quoted.
const LONGEST_QUOTE: usize = 100;

/// How many of each thing to list. The rest are counted.
#[derive(Clone, Copy)]
pub struct Detail {
    kernels: usize,
    sizes: usize,
    variants: usize,
    remarks: usize,
}

impl Detail {
    /// What suits a terminal.
    pub const BRIEF: Self = Self { kernels: 10, sizes: 3, variants: 3, remarks: 5 };
    pub const FULL: Self =
        Self { kernels: usize::MAX, sizes: usize::MAX, variants: usize::MAX, remarks: usize::MAX };
}

/// Lines on `kernels`, in their order.
pub fn text(kernels: &[Kernel], detail: Detail) -> Vec<String> {
    let mut lines = Vec::new();
    for kernel in kernels.iter().take(detail.kernels) {
        lines.push(format!("  {}: {}", kernel.name, totals(kernel.totals)));
        lines.extend(kernel.sources.iter().map(|path| format!("    source in `{path}`")));
        for size in kernel.sizes.iter().take(detail.sizes) {
            lines.push(format!("    {}: {}", sizes(&size.sizes), totals(size.totals)));
        }
        let size_count = kernel.sizes.len().saturating_add(kernel.other_sizes);
        lines.extend(more("    ", size_count, kernel.sizes.len().min(detail.sizes), "size"));
        for variant in kernel.variants.iter().take(detail.variants) {
            add_variant(&mut lines, variant, detail);
        }
        lines.extend(more("    ", kernel.variants.len(), detail.variants, "variant"));
    }
    lines.extend(more("  ", kernels.len(), detail.kernels, "kernel"));
    lines.iter().map(|line| printable(line)).collect()
}

fn add_variant(lines: &mut Vec<String>, variant: &Variant, detail: Detail) {
    let origin = match variant.compile_nanoseconds {
        Some(nanoseconds) => format!("compiled in {}", time(nanoseconds as f64)),
        None => "from the cache".into(),
    };
    lines.push(format!("    variant for {}", variant.facts));
    lines.push(format!("      {origin}; {}", totals(variant.totals)));
    lines.push(format!("      {}", variant.outcome));
    let remarks = &variant.remarks[..variant.remarks.len().min(detail.remarks)];
    for same_line in remarks.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line)) {
        for Remark { file, line, message, .. } in same_line {
            lines.push(match file {
                Some(file) => format!("      {file}:{line}: {message}"),
                None => format!("      line {line}: {message}"),
            });
        }
        lines.extend(quote(&same_line[0].text).map(|text| format!("        | {text}")));
    }
    lines.extend(more("      ", variant.remarks.len(), detail.remarks, "remark"));
}

fn quote(text: &str) -> Option<String> {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => Some(format!("{}…", &text[..end])),
        None => (!text.is_empty()).then(|| text.into()),
    }
}

/// A line that counts what is left of `count` things once `listed` have been listed.
fn more(indent: &str, count: usize, listed: usize, noun: &str) -> Option<String> {
    let rest = count.checked_sub(listed).filter(|&rest| rest > 0)?;
    let rest = counted(rest as u64, &format!("more {noun}"), &format!("more {noun}s"));
    Some(format!("{indent}and {rest}"))
}

fn totals(Totals { launches, nanoseconds }: Totals) -> String {
    format!("{}, {}", counted(launches, "launch", "launches"), time(nanoseconds as f64))
}

fn sizes(&LaunchSizes { global_size, local_size, local_size_chosen }: &LaunchSizes) -> String {
    let dimensions = global_size.iter().rposition(|&side| side != 1).map_or(1, |last| last + 1);
    let size = |sides: [u64; 3]| sides.map(|side| side.to_string())[..dimensions].join("×");
    let groups = match local_size {
        Some(local) if local_size_chosen => format!("{}, the driver's choice", size(local)),
        Some(local) => size(local),
        None => "the driver's choice".into(),
    };
    format!("a range of {} in groups of {groups}", size(global_size))
}
