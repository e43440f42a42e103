//! Turns a benchmark's many timings into one figure: the median, after a warm-up.

use std::time::{Duration, Instant};

use anyhow::Result;

/// A step is repeated for this long, but at least `FEWEST_SAMPLES` times.
const SAMPLING_TIME: Duration = Duration::from_millis(120);
const FEWEST_SAMPLES: usize = 3;

pub fn microseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

/// How long `step` takes.
pub fn timed(step: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    step()?;
    Ok(start.elapsed())
}

/// The median, in microseconds, of the times that `sample` gives after a first that is dropped.
pub fn median_time(mut sample: impl FnMut() -> Result<Duration>) -> Result<f64> {
    sample()?;
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < FEWEST_SAMPLES || start.elapsed() < SAMPLING_TIME {
        samples.push(microseconds(sample()?));
    }
    Ok(median(&samples).expect("there are samples"))
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_and_means() {
        assert_eq!(median(&[]), None);
        assert_eq!(median(&[9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[9.0, 1.0, 2.0, 4.0]), Some(3.0));
        assert!((geometric_mean(&[0.5, 8.0]) - 2.0).abs() < 1e-12);
    }
}
