//! Tests of what OpenCL's objects answer to the `clGet*Info` queries, and of how long they live. A
//! *gate* is a user event that holds commands back.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Sender};

use sluice_tests::sys::*;
use sluice_tests::{
    Buffer, Cl, Devices, Event, Host, Kernel, Local, Queue, call, check, create, enqueue, info,
    setting, test,
};

test!(every_device_query_is_answered);
fn every_device_query_is_answered(cl: &Cl) {
    // The first belongs to nothing, and the others to an extension that the CPU lacks.
    let mut gaps = vec![0x105F..=0x105F];
    if cl.kind == Devices::Cpu {
        gaps.push(CL_DEVICE_UUID_KHR..=CL_DEVICE_NODE_MASK_KHR);
    }
    for name in CL_DEVICE_TYPE..=CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED {
        let result = call!(clGetDeviceInfo(cl.device, name, 0, null_mut(), &mut 0));
        let is_gap = gaps.iter().any(|gap| gap.contains(&name));
        assert_eq!(result, if is_gap { CL_INVALID_VALUE } else { CL_SUCCESS }, "{name:#x}");
    }
    let mut short = [7u8; 3];
    let result =
        call!(clGetDeviceInfo(cl.device, CL_DEVICE_TYPE, 3, (&raw mut short).cast(), &mut 0));
    assert_eq!((result, short), (CL_INVALID_VALUE, [7; 3]));
}

test!(the_compiler_has_the_features_that_the_device_reports);
fn the_compiler_has_the_features_that_the_device_reports(cl: &Cl) {
    let names = |query| {
        let items = info!([u8], clGetDeviceInfo(cl.device, query));
        let name = |item: &[u8]| String::from_utf8_lossy(&item[4..]).replace('\0', "");
        items.chunks(size_of::<cl_name_version>()).map(name).collect::<Vec<_>>()
    };
    let extensions = names(CL_DEVICE_EXTENSIONS_WITH_VERSION);
    assert_eq!(extensions.join(" "), info!(str, clGetDeviceInfo(cl.device, CL_DEVICE_EXTENSIONS)));
    let host_only =
        ["cl_khr_create_command_queue", "cl_khr_device_uuid", "cl_khr_icd", "cl_khr_pci_bus_info"];
    let mut source = String::new();
    for name in [extensions, names(CL_DEVICE_OPENCL_C_FEATURES)].concat() {
        if !host_only.contains(&name.as_str()) {
            source += &format!("#ifndef {name}\n#error {name}\n#endif\n");
        }
    }
    cl.program(source + "kernel void run() {}", "-cl-std=CL3.0");
}

test!(a_chosen_device_answers_any_request.with(&[(setting::PLATFORM_NAME, "Acme")]));
fn a_chosen_device_answers_any_request(cl: &Cl) {
    assert_eq!(info!(str, clGetPlatformInfo(cl.platform, CL_PLATFORM_NAME)), "Acme");
    for kind in [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ACCELERATOR] {
        let mut device = null_mut();
        check!(clGetDeviceIDs(cl.platform, kind, 1, &mut device, null_mut()));
        assert_eq!(device, cl.device);
        let is_cpu = cl.kind == Devices::Cpu && kind != CL_DEVICE_TYPE_GPU;
        let expected = if is_cpu { CL_DEVICE_TYPE_CPU } else { CL_DEVICE_TYPE_GPU };
        assert_eq!(info!(u64, clGetDeviceInfo(device, CL_DEVICE_TYPE)), expected);
    }
}

test!(a_device_reports_no_more_memory_than_is_set.with(&[(setting::MEMORY, "256M")]));
fn a_device_reports_no_more_memory_than_is_set(cl: &Cl) {
    assert_eq!(info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_GLOBAL_MEM_SIZE)), 256 << 20);
    assert_eq!(info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)), 128 << 20);
}

test!(objects_repeat_their_properties);
fn objects_repeat_their_properties(cl: &Cl) {
    let properties = [CL_CONTEXT_PLATFORM, cl.platform as isize, 0];
    let devices = [cl.device; 2];
    let context =
        create!(clCreateContext(properties.as_ptr(), 2, devices.as_ptr(), None, null_mut()));
    assert_eq!(info!([isize], clGetContextInfo(context, CL_CONTEXT_PROPERTIES)), properties);
    assert_eq!(info!([cl_device_id], clGetContextInfo(context, CL_CONTEXT_DEVICES)), [cl.device]);
    assert_eq!(info!([isize], clGetContextInfo(cl.context, CL_CONTEXT_PROPERTIES)), []);

    let properties = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
    let queue = Queue::new(context, cl.device, &properties);
    assert_eq!(info!([u64], clGetCommandQueueInfo(queue.0, CL_QUEUE_PROPERTIES_ARRAY)), properties);

    let (host, flags) = (Host::new([0u8; 512]), CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY);
    let whole =
        Buffer::<u8>::from_raw(create!(clCreateBuffer(context, flags, 512, host.pointer())));
    let part = whole.part(128..200);
    let ask = |name| info!(usize, clGetMemObjectInfo(part.raw(), name));
    assert_eq!([CL_MEM_FLAGS, CL_MEM_OFFSET, CL_MEM_SIZE].map(ask), [flags as usize, 128, 72]);
    assert_eq!(ask(CL_MEM_HOST_PTR), host.pointer().addr() + 128);
    assert_eq!(ask(CL_MEM_ASSOCIATED_MEMOBJECT), whole.raw().addr());
}

test!(there_is_one_default_device_queue_at_a_time);
fn there_is_one_default_device_queue_at_a_time(cl: &Cl) {
    let current =
        || info!(cl_command_queue, clGetCommandQueueInfo(cl.queue.0, CL_QUEUE_DEVICE_DEFAULT));
    let other = cl.device_queue(0);
    assert!(current().is_null());
    let [first, again] = [0; 2].map(|_| cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT));
    assert_eq!([again.0, current()], [first.0; 2]);
    assert_eq!(info!(u32, clGetCommandQueueInfo(first.0, CL_QUEUE_REFERENCE_COUNT)), 2);
    check!(clSetDefaultDeviceCommandQueue(cl.context, cl.device, other.0));
    drop((first, again));
    assert_eq!(current(), other.0);
    drop(other);
    assert!(current().is_null());
}

test!(a_kernel_describes_itself);
fn a_kernel_describes_itself(cl: &Cl) {
    let kernel = cl.kernel(
        "__attribute__((reqd_work_group_size(4, 2, 1)))
        kernel void run(global const uint *restrict in, constant float4 *table, local int *tile, long n) {}",
    );
    let expected = [
        (
            "in",
            "uint*",
            CL_KERNEL_ARG_ADDRESS_GLOBAL,
            CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT,
        ),
        ("table", "float4*", CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_TYPE_CONST),
        ("tile", "int*", CL_KERNEL_ARG_ADDRESS_LOCAL, 0),
        ("n", "long", CL_KERNEL_ARG_ADDRESS_PRIVATE, 0),
    ];
    for (index, (name, type_name, space, qualifiers)) in (0..).zip(expected) {
        let text = |query| info!(str, clGetKernelArgInfo(kernel.0, index, query));
        assert_eq!([CL_KERNEL_ARG_NAME, CL_KERNEL_ARG_TYPE_NAME].map(text), [name, type_name]);
        assert_eq!(
            info!(u32, clGetKernelArgInfo(kernel.0, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER)),
            space
        );
        let bits = info!(u64, clGetKernelArgInfo(kernel.0, index, CL_KERNEL_ARG_TYPE_QUALIFIER));
        assert_eq!(bits, qualifiers.into());
    }
    let attributes = info!(str, clGetKernelInfo(kernel.0, CL_KERNEL_ATTRIBUTES));
    assert_eq!(attributes.replace(' ', ""), "reqd_work_group_size(4,2,1)");
    let sizes = |name| info!([usize], clGetKernelWorkGroupInfo(kernel.0, null_mut(), name));
    assert_eq!(sizes(CL_KERNEL_COMPILE_WORK_GROUP_SIZE), [4, 2, 1]);
    kernel.args(&[&0usize, &0usize, &Local(1000)]);
    assert_eq!(sizes(CL_KERNEL_LOCAL_MEM_SIZE), [1000]);
}

test!(a_clone_has_arguments_of_its_own);
fn a_clone_has_arguments_of_its_own(cl: &Cl) {
    let out = cl.zeroed::<i32>(2);
    let first =
        cl.kernel("kernel void run(int at, global int *out, int value) { out[at] = value; }");
    let second = Kernel::from_raw(create!(clCloneKernel(first.args(&[&0, &out, &7]).0)));
    cl.run(second.args(&[&1]), 1);
    cl.run(&first, 1);
    assert_eq!(cl.read(&out), [7, 7]);
}

test!(a_released_program_can_be_had_from_its_kernel);
fn a_released_program_can_be_had_from_its_kernel(cl: &Cl) {
    let kernel = cl.kernel("kernel void run() {} kernel void other() {}");
    let program = info!(cl_program, clGetKernelInfo(kernel.0, CL_KERNEL_PROGRAM));
    check!(clRetainProgram(program));
    drop(kernel);
    assert_eq!(info!(u32, clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT)), 1);
    assert_eq!(info!(str, clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES)), "run;other");
    check!(clReleaseProgram(program));
}

test!(destructors_run_newest_first_after_the_last_command);
fn destructors_run_newest_first_after_the_last_command(cl: &Cl) {
    type Note = (Sender<&'static str>, &'static str);
    extern "C" fn send(_: *mut c_void, note: *mut c_void) {
        // SAFETY: it is leaked below.
        let (sender, text) = unsafe { &*note.cast::<Note>() };
        sender.send(text).unwrap();
    }
    let (sender, receiver) = mpsc::channel();
    let note = |text| Box::into_raw(Box::<Note>::new((sender.clone(), text))).cast();

    let context = create!(clCreateContext(null(), 1, &cl.device, None, null_mut()));
    let whole = Buffer::<u8>::from_raw(create!(clCreateBuffer(context, 0, 256, null_mut())));
    let part = whole.part(0..128);
    check!(clSetContextDestructorCallback(context, Some(send), note("context")));
    for (buffer, text) in [(&whole, "older"), (&whole, "newer"), (&part, "part")] {
        check!(clSetMemObjectDestructorCallback(buffer.raw(), Some(send), note(text)));
    }
    let gate = Event::from_raw(create!(clCreateUserEvent(context)));
    Queue::new(context, cl.device, &[0]).fill(&part, 0..128, &[1], &[&gate]);
    drop((whole, part));
    check!(clReleaseContext(context));
    assert!(receiver.try_recv().is_err(), "a command still needs them all");
    gate.open();
    drop(gate);
    assert_eq!(Vec::from_iter(receiver.iter().take(4)), ["part", "newer", "older", "context"]);
}

test!(timers_share_the_clock_of_profiles);
fn timers_share_the_clock_of_profiles(cl: &Cl) {
    let (mut before, mut after) = (0, 0);
    check!(clGetDeviceAndHostTimer(cl.device, &mut before, &mut 0));
    let marker = cl.new_queue(CL_QUEUE_PROFILING_ENABLE).marker(&[]);
    marker.wait();
    check!(clGetHostTimer(cl.device, &mut after));
    assert!((before..=after).contains(&marker.profile(CL_PROFILING_COMMAND_END)));
}

test!(a_native_kernel_sees_its_buffers.only(Devices::Cpu));
fn a_native_kernel_sees_its_buffers(cl: &Cl) {
    extern "C" fn add(arguments: *mut c_void) {
        // SAFETY: these are the arguments below, with an address in place of the handle.
        unsafe {
            let [amount, address] = *arguments.cast::<[usize; 2]>();
            *(address as *mut usize) += amount;
        }
    }
    let (whole, gate) = (cl.buffer(&[1usize; 32]), cl.gate());
    let part = whole.part(16..32);
    let mut arguments = [41, part.raw().addr()];
    let (block, place) = (arguments.as_mut_ptr().cast(), (&raw const arguments[1]).cast());
    enqueue!(
        clEnqueueNativeKernel(cl.queue.0, Some(add), block, 16, 1, &part.raw(), &place),
        &[&gate]
    );
    // The command has its own copy.
    arguments.fill(0);
    gate.open();
    assert_eq!(cl.read(&whole)[15..18], [1, 42, 1]);
}

test!(the_shipped_header_names_the_child_counts);
fn the_shipped_header_names_the_child_counts(cl: &Cl) {
    let header = include_str!("../../../../../include/CL/cl_sluice.h");
    let names = ["TOTAL", "PEAK", "REFUSED"].map(|count| {
        let definition = format!("#define CL_EVENT_CHILDREN_{count}_SLUICE 0x");
        let digits = header.lines().find_map(|line| line.strip_prefix(&definition)).unwrap();
        u32::from_str_radix(digits, 16).unwrap()
    });
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(
        "kernel void run() {
        for (int i = 0; i < 3; i++)
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{});
    }",
    );
    let gate = cl.gate();
    let launched = cl.queue.launch(&kernel, 1, &[&gate]);
    let early = call!(clGetEventInfo(launched.0, names[0], 0, null_mut(), &mut 0));
    assert_eq!(early, CL_INVALID_OPERATION);
    gate.open();
    launched.wait();
    let counts = |event: &Event| names.map(|name| info!(u64, clGetEventInfo(event.0, name)));
    assert_eq!([counts(&launched), counts(&gate)], [[3, 3, 0], [0; 3]]);
}
