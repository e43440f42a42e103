//! Embeds the *workloads* under `benchmarks/`: files of OpenCL C whose kernels `sluice bench`
//! times. Those in `nested` use device-side enqueue.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../benchmarks").canonicalize()?;

    let mut code = String::new();
    for (constant, folder) in [("KERNELS", "kernels"), ("NESTED", "nested")] {
        println!("cargo::rerun-if-changed={}", root.join(folder).display());
        let mut paths = fs::read_dir(root.join(folder))?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "cl"));
        paths.sort();

        code += &format!("const {constant}: &[(&str, &[u8])] = &[\n");
        for path in paths {
            let name = path.file_stem().unwrap_or_default();
            code += &format!("    ({name:?}, include_bytes!({path:?})),\n");
        }
        code += "];\n";
    }
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets `OUT_DIR`"));
    fs::write(output.join("workloads.rs"), code)
}
