//! Tests of dividing the CPU into sub-devices, here called *parts*. A *gate* is a user event that
//! holds commands back.

use std::collections::HashSet;
use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Program, Queue, call, check, create, info, setting, test};

const SEVEN_THREADS: &[(&str, &str)] = &[(setting::THREADS, "7")];
const EQUALLY: isize = CL_DEVICE_PARTITION_EQUALLY;
const BY_COUNTS: isize = CL_DEVICE_PARTITION_BY_COUNTS;
const BY_DOMAIN: isize = CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;

fn divide(device: cl_device_id, how: &[isize]) -> Result<Vec<cl_device_id>, cl_int> {
    let (mut parts, mut count) = ([null_mut(); 8], 0);
    match call!(clCreateSubDevices(device, how.as_ptr(), 8, parts.as_mut_ptr(), &mut count)) {
        CL_SUCCESS => Ok(parts[..count as usize].to_vec()),
        error => Err(error),
    }
}

fn units(devices: &[cl_device_id]) -> Vec<u32> {
    devices.iter().map(|&it| info!(u32, clGetDeviceInfo(it, CL_DEVICE_MAX_COMPUTE_UNITS))).collect()
}

/// A new context, with a queue on the first of `devices`.
fn with_devices(cl: &Cl, devices: Vec<cl_device_id>) -> Cl {
    let (count, device) = (devices.len() as u32, devices[0]);
    let context = create!(clCreateContext(null(), count, devices.as_ptr(), None, null_mut()));
    Cl { device, devices, context, queue: Queue::new(context, device, &[0]), ..*cl }
}

test!(parts_have_the_units_that_were_asked_for.only(Devices::Cpu).with(SEVEN_THREADS));
fn parts_have_the_units_that_were_asked_for(cl: &Cl) {
    let halves = divide(cl.device, &[EQUALLY, 3, 0]).unwrap();
    assert_eq!(units(&halves), [3, 3]);
    let how = [BY_COUNTS, 2, 1, 0, 0];
    let parts = divide(halves[1], &how).unwrap();
    assert_eq!(units(&parts), [2, 1]);
    assert_eq!(info!(cl_device_id, clGetDeviceInfo(parts[0], CL_DEVICE_PARENT_DEVICE)), halves[1]);
    assert_eq!(info!([isize], clGetDeviceInfo(parts[0], CL_DEVICE_PARTITION_TYPE)), how);
    check!(clReleaseDevice(parts[0]));
    assert_eq!(call!(clReleaseDevice(parts[0])), CL_INVALID_DEVICE);

    assert_eq!(divide(parts[1], &[EQUALLY, 1, 0]), Err(CL_INVALID_VALUE));
    assert_eq!(divide(cl.device, &[EQUALLY, 0, 0]), Err(CL_INVALID_VALUE));
    for counts in [[4, 4], [1, -1]] {
        let how = [BY_COUNTS, counts[0], counts[1], 0, 0];
        assert_eq!(divide(cl.device, &how), Err(CL_INVALID_DEVICE_PARTITION_COUNT));
    }
}

test!(affinity_domains_cover_the_device.only(Devices::Cpu));
fn affinity_domains_cover_the_device(cl: &Cl) {
    let next = CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;
    let reported = info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_PARTITION_AFFINITY_DOMAIN));
    // SAFETY: zeros are the empty set, and the call writes no more than the size it is given.
    let processors: Vec<_> = unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&it| libc::CPU_ISSET(it, &set)).collect()
    };
    let first_cache = |processor: &usize| {
        let path = format!("/sys/devices/system/cpu/cpu{processor}/cache/index0/shared_cpu_list");
        std::fs::read_to_string(path).ok()
    };
    let caches: HashSet<_> = processors.iter().map(first_cache).collect();
    let is_divisible = caches.len() > 1 && units(&[cl.device]) == [processors.len() as u32];
    assert_eq!(reported & CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE != 0, is_divisible);
    let mut widest = None;
    for domain in (0..7).map(|bit| 1u64 << bit) {
        let parts = divide(cl.device, &[BY_DOMAIN, domain as isize, 0]);
        let Ok(parts) = parts else {
            assert_eq!((parts, reported & domain), (Err(CL_INVALID_VALUE), 0), "{domain}");
            continue;
        };
        assert_eq!([units(&parts).iter().sum::<u32>()], *units(&[cl.device]));
        let named = if domain == next { widest.unwrap() } else { domain };
        widest.get_or_insert(domain);
        let how = info!([isize], clGetDeviceInfo(parts[1], CL_DEVICE_PARTITION_TYPE));
        assert_eq!(how, [BY_DOMAIN, named as isize, 0]);
    }
}

test!(parts_share_buffers_and_events.only(Devices::Cpu).with(SEVEN_THREADS));
fn parts_share_buffers_and_events(cl: &Cl) {
    let cl = with_devices(cl, divide(cl.device, &[BY_COUNTS, 1, 2, 0, 0]).unwrap());
    let queues = [cl.queue.clone(), cl.queue_on(cl.devices[1], 0)];
    let kernel = cl.kernel("kernel void run(global int *x) { x[get_global_id(0)] += 1; }");
    let (values, gate) = (cl.zeroed::<i32>(1 << 16), cl.gate());
    let mut last = gate.clone();
    for queue in queues.iter().cycle().take(50) {
        last = queue.launch(kernel.args(&[&values]), 1 << 16, &[&last]);
    }
    gate.open();
    last.wait();
    assert!(cl.read(&values).iter().all(|&value| value == 50));
}

test!(a_part_runs_what_was_built_for_its_parent.only(Devices::Cpu).with(SEVEN_THREADS));
fn a_part_runs_what_was_built_for_its_parent(cl: &Cl) {
    let devices = vec![divide(cl.device, &[EQUALLY, 2, 0]).unwrap()[0], cl.device];
    let (parent, cl) = (cl.device, with_devices(cl, devices));
    let source = c"kernel void run(global int *x) { *x = 5; }".as_ptr();
    let program =
        Program::from_raw(create!(clCreateProgramWithSource(cl.context, 1, &source, null())));
    check!(clBuildProgram(program.0, 1, &parent, null(), None, null_mut()));
    let status = info!(i32, clGetProgramBuildInfo(program.0, cl.device, CL_PROGRAM_BUILD_STATUS));
    assert_eq!(status, CL_BUILD_SUCCESS);
    let value = cl.zeroed::<i32>(1);
    cl.run(program.kernel("run").args(&[&value]), 1);
    assert_eq!(cl.read(&value), [5]);
}
