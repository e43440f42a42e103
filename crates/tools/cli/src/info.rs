//! `sluice info`: lists the devices, says why any is missing, and gives the paths of Sluice's
//! parts.

use sluice_abi::compile::{COMPILER_NAME, Simd, Target};
use sluice_device::Device;
use sluice_mpi::Rank;
use sluice_settings::{DeviceKind, name};

use crate::failure::Failure;
use crate::{driver, settings, terminal};

pub fn print() -> Result<(), Failure> {
    // This command has no flags that override a setting, so all come from the environment.
    let settings = settings::read(&[])?;
    let driver = driver::find()?;
    let compiler = driver.with_file_name(COMPILER_NAME);
    let remark = if compiler.exists() { "" } else { " (missing, so no program can be built)" };
    let cache = settings.cache_path().map(|path| path.display().to_string());

    let hidden = || Err(format!("hidden by `{}`", name::DEVICE));
    let cpu = || Ok(vec![sluice_backends::cpu(&settings)]);
    // For each GPU that was found but cannot be used, the reason.
    let mut left_out = Vec::new();
    let mut gpu = || {
        let survey = sluice_backends::gpus()?;
        left_out = survey.left_out;
        Ok(survey.usable)
    };
    let (cpus, gpus) = match settings.device {
        None => (cpu(), gpu()),
        Some(DeviceKind::Cpu) => (cpu(), hidden()),
        Some(DeviceKind::Gpu) => (hidden(), gpu()),
    };

    let mut rows = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    // Under an MPI launcher, say which process of the job this is.
    rows.extend(Rank::current().map(|Rank { index, count, local_count, .. }| {
        ("rank", format!("{index} of {count}, with {local_count} on this machine"))
    }));
    for (label, devices) in [("cpu", cpus), ("gpu", gpus)] {
        match devices {
            Ok(devices) => rows.extend(devices.into_iter().map(|device| (label, describe(device)))),
            Err(why) => rows.push((label, format!("none: {why}"))),
        }
    }
    rows.extend(left_out.into_iter().map(|why| ("gpu", format!("left out: {why}"))));
    rows.extend([
        ("driver", driver.display().to_string()),
        ("compiler", format!("{}{remark}", compiler.display())),
        ("cache", cache.unwrap_or_else(|| format!("none: set `{}`", name::CACHE_DIR))),
    ]);

    terminal::print(
        &rows.iter().map(|(label, text)| format!("{label:9} {text}\n")).collect::<String>(),
    )
}

fn describe(device: &dyn Device) -> String {
    let (unit, instructions) = match device.target() {
        Target::Cpu { simd: Simd::Sse, .. } => ("thread", "SSE 4.2".into()),
        Target::Cpu { simd: Simd::Avx2, .. } => ("thread", "AVX2".into()),
        Target::Cpu { simd: Simd::Avx512, .. } => ("thread", "AVX-512".into()),
        Target::Gpu { capability } => ("multiprocessor", format!("sm_{capability}")),
    };
    let info = device.info();
    let gibibytes = info.memory_bytes as f64 / f64::from(1 << 30);
    let plural = if info.compute_units == 1 { "" } else { "s" };
    format!(
        "{}: {} {unit}{plural}, {instructions}, {gibibytes:.1} GiB",
        info.name, info.compute_units
    )
}
