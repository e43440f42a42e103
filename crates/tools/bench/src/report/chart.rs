//! Draws Sluice's speed-up over the best *peer*, or other driver, as an SVG chart: a bar for each
//! benchmark, on one logarithmic scale.
//!
//! A *section* is one group of benchmarks on one kind of device. A row's `ratio` is the best peer's
//! time over Sluice's, and *par* is a ratio of 1. Sections that measure what one of Sluice's own
//! tools costs have no peers, and are left out.

use html_escape::encode_text;

use super::{Report, Row, Section, quantity};
use crate::probes::Unit;

const WIDTH: f64 = 860.0;
const MARGIN: f64 = 32.0;
const ROW_HEIGHT: f64 = 26.0;
const BAR_HEIGHT: f64 = 16.0;
/// Where the scale starts and ends. Each bar's label needs room beyond the end.
const SCALE: [f64; 2] = [250.0, 590.0];
/// The right edges of the columns of times.
const OUR_TIME: f64 = 708.0;
const PEER_TIME: f64 = 776.0;
/// The most characters of a name that fit before the scale.
const NAME_LENGTH: usize = 28;

const STYLE: &str = "
  svg { --paper: #ffffff; --ink: #1f2328; --faint: #6b7480; --rule: #dfe3e8; --gain: #0b8793; --loss: #d1742a }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #e6edf3; --faint: #8f99a5; --rule: #2b323b; --gain: #2cb8c4; --loss: #e8954a }
  }
  text { font: 13px Inter, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328; fill: var(--ink); font-variant-numeric: tabular-nums }
  .paper { fill: #ffffff; fill: var(--paper); stroke: #dfe3e8; stroke: var(--rule) }
  .rule { stroke: #dfe3e8; stroke: var(--rule) }
  .par { stroke: #6b7480; stroke: var(--faint) }
  .title { font-size: 21px; font-weight: 700 }
  .heading { font-size: 15px; font-weight: 600 }
  .ratio { font-weight: 600; paint-order: stroke; stroke-width: 4px; stroke: #ffffff; stroke: var(--paper) }
  .faint { font-size: 12px; fill: #6b7480; fill: var(--faint) }
  .gain { fill: #0b8793; fill: var(--gain) }
  .loss { fill: #d1742a; fill: var(--loss) }
  .end { text-anchor: end }
  .middle { text-anchor: middle }
";

pub fn chart(report: &Report) -> String {
    let ratios = report.sections.iter().flat_map(|it| &it.cases).filter_map(|row| row.ratio);
    let mut canvas = Canvas { body: String::new(), y: MARGIN + 16.0, scale: Scale::over(ratios) };
    canvas.text(MARGIN, "title", "How many times faster Sluice is");
    canvas.y += 22.0;
    let subtitle =
        "The best other driver's time over Sluice's, on the same device and in the same run";
    canvas.text(MARGIN, "faint", subtitle);
    for section in report.sections.iter().filter(|section| section.group.tool().is_none()) {
        canvas.section(report, section);
    }

    let Canvas { body, y, .. } = canvas;
    let height = y + MARGIN;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         viewBox='0 0 {WIDTH} {height}' role='img'>\n\
         <title>Sluice beside other OpenCL drivers</title>\n<style>{STYLE}</style>\n\
         <rect class='paper' x='0.5' y='0.5' width='{}' height='{}' rx='10'/>\n{body}</svg>\n",
        WIDTH - 1.0,
        height - 1.0,
    )
}

/// Round numbers that span every ratio, and 1.
struct Scale(Vec<f64>);

impl Scale {
    fn over(ratios: impl Iterator<Item = f64>) -> Self {
        let (least, most) =
            ratios.fold((1.0, 2.0), |(least, most), it| (it.min(least), it.max(most)));
        let steps: &[f64] = if most / least > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let decades = (-9..=9).map(|power| 10_f64.powi(power));
        let ticks: Vec<_> =
            decades.flat_map(|it| steps.iter().map(move |step| step * it)).collect();
        let first = ticks.partition_point(|&tick| tick <= least).saturating_sub(1);
        let last = ticks.partition_point(|&tick| tick < most).min(ticks.len() - 1);
        Self(ticks[first..=last].to_vec())
    }

    fn x(&self, ratio: f64) -> f64 {
        let (first, last) = (self.0[0], self.0[self.0.len() - 1]);
        SCALE[0] + (SCALE[1] - SCALE[0]) * (ratio / first).log(last / first)
    }
}

struct Canvas {
    body: String,
    /// The baseline of the current line.
    y: f64,
    scale: Scale,
}

impl Canvas {
    fn text(&mut self, x: f64, class: &str, text: &str) {
        let (y, text) = (self.y, text.replace(char::is_control, " "));
        self.body +=
            &format!("<text class='{class}' x='{x:.1}' y='{y}'>{}</text>\n", encode_text(&text));
    }

    fn line(&mut self, class: &str, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) {
        self.body +=
            &format!("<line class='{class}' x1='{x1:.1}' y1='{y1}' x2='{x2:.1}' y2='{y2}'/>\n");
    }

    fn section(&mut self, report: &Report, section: &Section) {
        let right = WIDTH - MARGIN;
        self.y += 22.0;
        self.line("rule", [MARGIN, self.y + 0.5], [right, self.y + 0.5]);
        self.y += 28.0;
        let heading = format!("{} on the {}", section.group.title(), section.kind.label());
        self.text(MARGIN, "heading", &heading);
        if let Some(summary) = &section.summary {
            let mean = quantity(summary.geometric_mean, Unit::Factor);
            self.text(right, "heading end", &format!("{mean} geometric mean"));
        }
        self.y += 19.0;
        if let Some(sluice) = report.devices_of(section.kind).next() {
            let it = &sluice.description;
            self.text(MARGIN, "faint", &format!("{}, {} units", it.device, it.compute_units));
        }

        self.y += 22.0;
        let (top, rows) = (self.y + 8.0, section.cases.len() as f64);
        for tick in self.scale.0.clone() {
            let x = self.scale.x(tick);
            self.text(x, "faint middle", &format!("{}×", tick as f32));
            let class = if tick == 1.0 { "par" } else { "rule" };
            self.line(class, [x, top], [x, top + rows * ROW_HEIGHT + 2.0]);
        }
        self.text(OUR_TIME, "faint end", "Sluice");
        self.text(PEER_TIME, "faint end", "best peer");
        section.cases.iter().for_each(|row| self.row(row));
    }

    fn row(&mut self, row: &Row) {
        self.y += ROW_HEIGHT;
        let name = match row.name.char_indices().nth_back(NAME_LENGTH - 1) {
            Some((start, _)) if start > 0 => format!("…{}", &row.name[start..]),
            _ => row.name.clone(),
        };
        self.text(MARGIN, "name", &name);
        self.text(OUR_TIME, "end", &row.results[0].text(row.unit));
        if let Some((peer, _)) = row.best_peer().filter(|_| row.unit != Unit::Factor) {
            self.text(PEER_TIME, "end", &peer.text(row.unit));
            self.text(PEER_TIME + 8.0, "faint", &peer.driver);
        }

        let Some(ratio) = row.ratio else { return };
        let (par, end) = (self.scale.x(1.0), self.scale.x(ratio));
        let class = if ratio < 1.0 { "loss" } else { "gain" };
        self.body += &format!(
            "<rect class='{class}' x='{:.1}' y='{}' width='{:.1}' height='{BAR_HEIGHT}' rx='2'/>\n",
            par.min(end),
            self.y - BAR_HEIGHT + 3.5,
            (end - par).abs().max(1.0),
        );
        self.text(par.max(end) + 7.0, "ratio", &quantity(ratio, Unit::Factor));
    }
}
