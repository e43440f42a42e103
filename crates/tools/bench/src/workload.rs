//! Workload files: OpenCL C with a kernel `run(a, b, out)`, and a first line that says how to run
//! it. That line may give the *digest*, a checksum, that the output must have.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

// The build script makes this file. It defines `KERNELS` and `NESTED`, the names and contents of
// the built-in workloads. *Nested* ones use device-side enqueue.
include!(concat!(env!("OUT_DIR"), "/workloads.rs"));

/// The form of the first line: the global size, the local size (0 leaves it to the driver), the
/// type of the elements of `out`, and perhaps the digest.
const FIRST_LINE: &str = "// global X Y local X Y out float|int [expect DIGEST]";

/// How far digests of floats may differ, as a fraction. Drivers round and contract differently.
const FLOAT_TOLERANCE: f64 = 2e-5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub source: String,
    pub global: [usize; 2],
    /// `None` leaves the choice to the driver.
    pub local: Option<[usize; 2]>,
    pub writes_floats: bool,
    pub expected: Option<f64>,
}

impl Workload {
    /// The files of `benchmarks/kernels`, by name.
    pub fn kernels() -> impl Iterator<Item = (&'static str, Self)> {
        KERNELS.iter().map(Self::embedded)
    }

    /// The files of `benchmarks/nested`, by name.
    pub fn nested() -> impl Iterator<Item = (&'static str, Self)> {
        NESTED.iter().map(Self::embedded)
    }

    fn embedded(&(name, bytes): &(&'static str, &[u8])) -> (&'static str, Self) {
        (name, Self::parse(bytes).expect("a test parses each embedded workload"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let workload = std::fs::read(path).map_err(Into::into).and_then(|it| Self::parse(&it));
        workload.with_context(|| format!("cannot use `{}`", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let source = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned();
        let words: Vec<_> = source.lines().next().unwrap_or_default().split_whitespace().collect();
        let ["//", "global", x, y, "local", local_x, local_y, "out", output, ref rest @ ..] =
            words[..]
        else {
            bail!("its first line must be `{FIRST_LINE}`");
        };

        let size = |word: &str| word.parse().with_context(|| format!("`{word}` is not a size"));
        let global: [usize; 2] = [size(x)?, size(y)?];
        ensure!(!global.contains(&0), "a global size is 0");
        let local = Some([size(local_x)?, size(local_y)?]).filter(|&[x, _]| x != 0);
        ensure!(matches!(output, "float" | "int"), "`{output}` is neither `float` nor `int`");
        let expected = match rest {
            [] => None,
            ["expect", word] => {
                let digest = word.parse().ok().filter(|digest: &f64| digest.is_finite());
                Some(digest.with_context(|| format!("`{word}` is not a digest"))?)
            }
            _ => bail!("its first line must be `{FIRST_LINE}`"),
        };
        let writes_floats = output == "float";
        Ok(Self { source, global, local, writes_floats, expected })
    }

    pub fn is_nested(&self) -> bool {
        self.source.contains("enqueue_kernel")
    }

    /// A sum of the output, weighted by position so that a value in the wrong place shows.
    pub fn digest(&self, output: &[u32]) -> f64 {
        let value = |bits: u32| match self.writes_floats {
            true => f64::from(f32::from_bits(bits).abs()),
            false => f64::from(bits.cast_signed()),
        };
        let weights = (1..=251_u8).cycle().map(f64::from);
        output.iter().zip(weights).map(|(&bits, weight)| value(bits) * weight).sum()
    }

    pub fn digests_agree(&self, got: f64, expected: f64) -> bool {
        let tolerance = if self.writes_floats { FLOAT_TOLERANCE } else { 0.0 };
        (got - expected).abs() <= tolerance * expected.abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_embedded_workload_states_its_result() {
        assert!(Workload::kernels().all(|(_, it)| it.expected.is_some() && !it.is_nested()));
        assert!(Workload::nested().all(|(_, it)| it.expected.is_some() && it.is_nested()));
    }

    #[test]
    fn workloads_reach_the_worker_unchanged() {
        for (name, sent) in Workload::kernels().chain(Workload::nested()) {
            let json = serde_json::to_vec(&sent).unwrap();
            assert!(serde_json::from_slice::<Workload>(&json).unwrap() == sent, "{name}");
        }
    }

    #[test]
    fn a_file_from_another_system_is_read() {
        let file = b"\xef\xbb\xbf// global 8 2 local 4 1 out int expect -5\r\n// caf\xe9\r\n";
        let read = Workload::parse(file).unwrap();
        assert_eq!((read.global, read.local, read.expected), ([8, 2], Some([4, 1]), Some(-5.0)));
        assert!(read.source.starts_with("// global") && !read.writes_floats);
    }

    #[test]
    fn a_bad_first_line_is_explained() {
        for (line, message) in [
            ("", "must be `// global"),
            ("// global 8 1 local 0 0 out int expect", "must be `// global"),
            ("// global -8 1 local 0 0 out int", "`-8` is not a size"),
            ("// global 8 0 local 0 0 out int", "a global size is 0"),
            ("// global 8 1 local 0 0 out half", "`half` is neither"),
            ("// global 8 1 local 0 0 out int expect NaN", "`NaN` is not a digest"),
        ] {
            let error = Workload::parse(line.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn a_digest_sees_order_and_only_floats_may_be_near() {
        let ints = Workload::parse(b"// global 1 1 local 0 0 out int").unwrap();
        assert_eq!(ints.digest(&[5, -1_i32 as u32]), 3.0);
        assert!(!ints.digests_agree(1e6 + 1.0, 1e6));
        let floats = Workload { writes_floats: true, ..ints };
        assert_eq!(floats.digest(&[0, (-1.5_f32).to_bits()]), 3.0);
        assert!(floats.digests_agree(1e6 + 1.0, 1e6) && !floats.digests_agree(f64::NAN, 1e6));
    }
}
