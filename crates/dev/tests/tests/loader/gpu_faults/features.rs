//! Tests of CUDA drivers and GPUs that lack a function or an attribute. They run over the
//! *stand-in*, an imitation of NVIDIA's driver library that needs no GPU.

use std::fs;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, call, info, setting, sluice_path, test};

use super::each_call::{work, work_undisturbed};
use super::{StandIn, word};
use crate::native::output;

/// The variable that overrides one attribute of the stand-in's last GPU. It holds the number of a
/// `CUdevice_attribute`, and then its value.
const ATTRIBUTE: &str = "STAND_IN_ATTRIBUTE";

/// What `sluice info` says of GPUs.
fn listed(stand_in: &StandIn, settings: &[(&str, &str)]) -> Vec<String> {
    let mut info = Command::new(sluice_path());
    info.arg("info").env_remove(setting::DEVICE).env("LD_LIBRARY_PATH", stand_in.library_path());
    let said = output(info.envs(settings.iter().copied()));
    said.lines().filter_map(|line| Some(line.strip_prefix("gpu ")?.trim().into())).collect()
}

test!(a_gpu_that_will_not_do_is_left_out_with_a_reason.only(Devices::Cpu));
fn a_gpu_that_will_not_do_is_left_out_with_a_reason(_: &Cl) {
    let stand_in = StandIn::new();
    for (answer, reason) in [
        ("102 0", "has no virtual memory management, which Sluice needs"),
        ("41 0", "has no unified addressing, which Sluice needs"),
        ("19 0", "has no mapped host memory, which Sluice needs"),
        ("20 2", "is in the prohibited compute mode"),
        ("75 6", "has compute capability 6.6, and Sluice needs 7.0"),
    ] {
        let alone = listed(&stand_in, &[(ATTRIBUTE, answer)]);
        assert_eq!(alone, [format!("none: `Stand-in 0` {reason}")]);
        let two = listed(&stand_in, &[(ATTRIBUTE, answer), ("STAND_IN_GPUS", "2")]);
        assert!(two[0].starts_with("Stand-in 0: 9 multiprocessors"), "{two:?}");
        assert_eq!(two[1..], [format!("left out: `Stand-in 1` {reason}")]);
    }
}

test!(a_driver_that_will_not_do_gives_a_reason.only(Devices::Cpu));
fn a_driver_that_will_not_do_gives_a_reason(_: &Cl) {
    let lacking = listed(&StandIn::without("cuMemMap"), &[]);
    assert_eq!(lacking, ["none: NVIDIA's driver has no function `cuMemMap`"]);
    let stand_in = StandIn::new();
    let stub = listed(&stand_in, &[("STAND_IN_FAIL", "cuDriverGetVersion 34 0")]);
    assert_eq!(stub, ["none: `libcuda.so.1` is the CUDA toolkit's stub, and not a driver"]);
    let unknown = listed(&stand_in, &[("STAND_IN_FAIL", "cuInit 12345 0")]);
    assert_eq!(unknown, ["none: `cuInit` failed: error 12345"]);
}

test!(the_toolkits_stub_is_not_loaded.only(Devices::Cpu));
fn the_toolkits_stub_is_not_loaded(_: &Cl) {
    let stand_in = StandIn::new();
    let source = "#include <stdlib.h>\n__attribute__((constructor)) void load(void) { abort(); }";
    stand_in.0.compile("libcuda.so", ("stub.c", source), &["-shared", "-fPIC"]);
    assert!(listed(&stand_in, &[])[0].starts_with("Stand-in 0"));
    fs::remove_file(stand_in.0.path("libcuda.so.1")).unwrap();
    assert!(!listed(&stand_in, &[])[0].starts_with("Stand-in"));
}

// The *dispatcher* is the GPU kernel that runs child kernels. Without cooperative launch, its CUDA
// blocks could not synchronise with each other, so it must have only one.
test!(work_with_one_dispatching_block.subprocess());
fn work_with_one_dispatching_block(cl: &Cl) {
    assert_eq!(work(cl), Ok(()));
    assert_eq!(word(c"dispatcher_blocks").load(SeqCst), 1);
}

test!(optional_features_have_fallbacks.only(Devices::Cpu));
fn optional_features_have_fallbacks(_: &Cl) {
    let stand_in = StandIn::new();
    // Attribute 115 is support for memory pools, and 95 is support for cooperative launch.
    stand_in.run(work_undisturbed, &[(ATTRIBUTE, "115 0")]);
    stand_in.run(work_with_one_dispatching_block, &[(ATTRIBUTE, "95 0")]);
    StandIn::without("cuLaunchCooperativeKernel").run(work_with_one_dispatching_block, &[]);
    for function in ["cuMemFreeAsync", "cuGraphLaunch"] {
        StandIn::without(function).run(work_undisturbed, &[]);
    }
}

test!(only_a_gpu_has_nvidias_attributes_a_pci_address_and_a_uuid.only(Devices::Cpu));
fn only_a_gpu_has_nvidias_attributes_a_pci_address_and_a_uuid(_: &Cl) {
    // Attribute 18 says whether the GPU is integrated.
    StandIn::new().run(ask_for_attributes, &[(ATTRIBUTE, "18 0")]);
}

test!(ask_for_attributes.subprocess());
fn ask_for_attributes(cl: &Cl) {
    let [gpu, cpu] = [cl.devices[0], cl.devices[1]];
    let nvidia = Vec::from_iter(0x4000..=0x400A);
    let answers = Vec::from_iter(nvidia.iter().map(|&name| info!(u32, clGetDeviceInfo(gpu, name))));
    assert_eq!(answers, [8, 6, 65536, 32, CL_TRUE, CL_TRUE, CL_FALSE, 2, 0x3b, 5, 1]);
    assert_eq!(info!([u32], clGetDeviceInfo(gpu, CL_DEVICE_PCI_BUS_INFO_KHR)), [1, 0x3b, 5, 0]);

    let bytes = |name| info!([u8], clGetDeviceInfo(gpu, name));
    assert_eq!(bytes(CL_DEVICE_UUID_KHR), b"UUID of GPU 000\0");
    assert_eq!(bytes(CL_DRIVER_UUID_KHR).len(), CL_UUID_SIZE_KHR);
    assert_eq!(bytes(CL_DEVICE_LUID_VALID_KHR), CL_FALSE.to_ne_bytes());
    assert_eq!(bytes(CL_DEVICE_LUID_KHR).len(), CL_LUID_SIZE_KHR);

    for name in [nvidia, vec![CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_UUID_KHR]].concat() {
        assert_eq!(call!(clGetDeviceInfo(cpu, name, 0, null_mut(), &mut 0)), CL_INVALID_VALUE);
    }
    let extensions = |device| info!(str, clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS));
    let own = " cl_nv_compiler_options cl_nv_device_attribute_query cl_nv_pragma_unroll \
               cl_khr_device_uuid cl_khr_pci_bus_info";
    assert_eq!(extensions(gpu), extensions(cpu) + own);
}
