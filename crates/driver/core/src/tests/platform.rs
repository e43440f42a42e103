//! Tests of which devices `clGetDeviceIDs` gives for each type, with and without `SLUICE_DEVICE`,
//! which chooses one kind of device to answer every request.
//!
//! `Rig::new(gpus, seed)` makes a simulated CPU and that many GPUs. `Platform::with_devices` takes
//! the value of `SLUICE_DEVICE`, the CPU, and the GPUs, or `None` if they have not been looked for
//! yet. `note_request` records a type that the program has asked for.

use opencl_sys::{
    CL_DEVICE_TYPE_ACCELERATOR as ACCELERATOR, CL_DEVICE_TYPE_ALL as ALL,
    CL_DEVICE_TYPE_CPU as CPU, CL_DEVICE_TYPE_DEFAULT as DEFAULT, CL_DEVICE_TYPE_GPU as GPU,
};
use sluice_settings::DeviceKind;

use super::machine::Rig;
use crate::{Error, Platform};

#[test]
fn gpus_come_first_and_the_first_device_is_the_default() {
    let Rig { cpu, gpus, .. } = Rig::new(2, 0);
    let platform = Platform::with_devices(None, cpu, Some(gpus.clone()));
    assert!(platform.devices(ALL) == Ok(vec![gpus[0], gpus[1], cpu]));
    assert!(platform.devices(u64::MAX) == platform.devices(ALL));
    assert!(platform.devices(DEFAULT) == Ok(vec![gpus[0]]));
    assert!(platform.devices(DEFAULT | CPU) == Ok(vec![gpus[0], cpu]));
    assert!(platform.devices(ACCELERATOR) == Err(Error::DeviceNotFound));
    assert!(platform.devices(1 << 20) == Err(Error::InvalidDeviceType));

    let alone = Platform::with_devices(None, cpu, Some(Vec::new()));
    assert!(alone.devices(DEFAULT) == Ok(vec![cpu]));
    assert!(alone.devices(GPU) == Err(Error::DeviceNotFound));
}

#[test]
fn gpus_are_not_looked_for_unless_one_could_answer() {
    let cpu = Rig::new(0, 0).cpu;
    for (only, types) in [(None, CPU), (Some(DeviceKind::Cpu), ALL), (Some(DeviceKind::Cpu), GPU)] {
        let platform = Platform::with_devices(only, cpu, None);
        assert!(platform.devices(types) == Ok(vec![cpu]));
        assert!(!platform.has_looked_for_gpus());
    }
}

#[test]
fn a_chosen_device_is_a_gpu_unless_it_is_the_cpu_and_was_asked_for_as_one() {
    let Rig { cpu, gpus, .. } = Rig::new(1, 0);
    for (kind, requests, reported) in [
        (DeviceKind::Cpu, [DEFAULT, ALL], GPU),
        (DeviceKind::Cpu, [GPU, ACCELERATOR], GPU),
        (DeviceKind::Cpu, [ALL, CPU | GPU], GPU),
        (DeviceKind::Cpu, [CPU, ALL], CPU),
        (DeviceKind::Cpu, [CPU, GPU], CPU),
        (DeviceKind::Cpu, [GPU, CPU], CPU),
        (DeviceKind::Gpu, [ALL, CPU], GPU),
        (DeviceKind::Gpu, [ALL, ACCELERATOR], GPU),
    ] {
        let platform = Platform::with_devices(Some(kind), cpu, Some(gpus.clone()));
        let chosen = if kind == DeviceKind::Cpu { cpu } else { gpus[0] };
        assert!(requests.iter().all(|&types| platform.devices(types) == Ok(vec![chosen])));
        requests.iter().for_each(|&types| platform.note_request(types));
        assert_eq!(platform.type_of(chosen), reported, "{kind:?} after {requests:?}");
    }
}
