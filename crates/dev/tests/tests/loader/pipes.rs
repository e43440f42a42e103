//! Tests of OpenCL's pipes: their capacity, reservations, the order of packets, and concurrent
//! readers and writers. A *gate* is a user event that holds commands back.

use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{
    Argument, Buffer, Cl, Devices, Program, Range, call, create, info, test, try_create,
};

/// Each `put` offers the ids of its work-items, and each `get` stores what it is given. They mark
/// `marks` with 1 for a packet written, and with its value plus 1 for one read.
const SOURCE: &str = "
#define ID get_global_id(0)
kernel void put(write_only pipe int p, global int *marks) {
    int id = ID;
    marks[ID] = write_pipe(p, &id) == 0;
}
kernel void get(read_only pipe int p, global int *marks) {
    int id;
    marks[ID] = read_pipe(p, &id) == 0 ? id + 1 : 0;
}
#define SHARED(name, reserve, commit, size, own) \\
    kernel void name##_put(write_only pipe int p, global int *marks) { \\
        reserve_id_t r = reserve##_write_pipe(p, size); \\
        int id = ID; \\
        marks[ID] = is_valid_reserve_id(r) && write_pipe(p, r, own, &id) == 0; \\
        if (is_valid_reserve_id(r)) commit##_write_pipe(p, r); \\
    } \\
    kernel void name##_get(read_only pipe int p, global int *marks) { \\
        reserve_id_t r = reserve##_read_pipe(p, size); \\
        int id = -1; \\
        if (is_valid_reserve_id(r)) { read_pipe(p, r, own, &id); commit##_read_pipe(p, r); } \\
        marks[ID] = id + 1; \\
    }
SHARED(item, reserve, commit, 1, 0)
SHARED(group, work_group_reserve, work_group_commit, get_local_size(0), get_local_id(0))
SHARED(sub, sub_group_reserve, sub_group_commit, get_sub_group_size(), get_sub_group_local_id())
kernel void count(read_only pipe int p, global int *marks) {
    marks[0] = get_pipe_num_packets(p), marks[1] = get_pipe_max_packets(p);
}
kernel void count_as_writer(write_only pipe int p, global int *marks) {
    marks[0] = get_pipe_num_packets(p), marks[1] = get_pipe_max_packets(p);
}";

fn pipe(cl: &Cl, packet_bytes: u32, capacity: u32) -> Buffer<u8> {
    Buffer::from_raw(create!(clCreatePipe(cl.context, 0, packet_bytes, capacity, null())))
}

fn program(cl: &Cl) -> Program {
    cl.program(SOURCE, "-cl-std=CL3.0")
}

/// Runs a kernel of `SOURCE` in groups of 64, and gives its marks.
fn run(cl: &Cl, program: &Program, name: &str, pipe: &Buffer<u8>, items: usize) -> Vec<i32> {
    let marks = cl.zeroed::<i32>(items);
    cl.run(program.kernel(name).args(&[pipe, &marks]), Range::grouped([items], [64]));
    cl.read(&marks)
}

fn written(marks: &[i32]) -> Vec<i32> {
    (0..).zip(marks).filter(|(_, mark)| **mark == 1).map(|(id, _)| id).collect()
}

fn read(marks: &[i32]) -> Vec<i32> {
    let mut ids: Vec<_> = marks.iter().filter(|&&mark| mark != 0).map(|mark| mark - 1).collect();
    ids.sort_unstable();
    ids
}

test!(as_many_packets_as_fit_go_in_and_come_out_once);
fn as_many_packets_as_fit_go_in_and_come_out_once(cl: &Cl) {
    let (program, pipe) = (program(cl), pipe(cl, 4, 6400));
    // A pipe is a ring buffer. The first round moves its start, so the later ones wrap around.
    for (form, items) in [("", 1001), ("", 9000), ("item_", 9000), ("group_", 9600), ("sub_", 5000)]
    {
        let sent = written(&run(cl, &program, &format!("{form}put"), &pipe, items));
        assert_eq!(sent.len(), items.min(6400), "{form}put");
        for name in ["count", "count_as_writer"] {
            assert_eq!(run(cl, &program, name, &pipe, 2), [sent.len() as i32, 6400]);
        }
        assert_eq!(
            read(&run(cl, &program, &format!("{form}get"), &pipe, items)),
            sent,
            "{form}get"
        );
        assert_eq!(run(cl, &program, "get", &pipe, 3), [0; 3]);
    }
}

test!(a_request_is_refused_only_if_it_does_not_fit);
fn a_request_is_refused_only_if_it_does_not_fit(cl: &Cl) {
    let source = "kernel void put(write_only pipe int p, global int *sizes) {
        int size = sizes[get_global_id(0)];
        reserve_id_t r = reserve_write_pipe(p, size);
        if (!is_valid_reserve_id(r)) { sizes[get_global_id(0)] = -size; return; }
        commit_write_pipe(p, r);
    }";
    let kernel = cl.program(source, "-cl-std=CL2.0").kernel("put");
    // One large request fits, and all the small ones fit beside it.
    for items in [4, 64, 4096] {
        let sizes = Vec::from_iter((0..items).map(|id| if id % 4 < 2 { 10_000 } else { 1 }));
        let (pipe, sizes) = (pipe(cl, 4, 15_000), cl.buffer::<i32>(&sizes));
        cl.run(kernel.args(&[&pipe, &sizes]), items);
        let sizes = cl.read(&sizes);
        let count = |size| sizes.iter().filter(|&&it| it == size).count();
        assert_eq!([count(10_000), count(1)], [1, items / 2], "{items} work-items");
    }
}

test!(a_groups_packets_stay_together_and_in_order);
fn a_groups_packets_stay_together_and_in_order(cl: &Cl) {
    let (program, pipe) = (program(cl), pipe(cl, 4, 1000));
    run(cl, &program, "group_put", &pipe, 1024);
    let marks = run(cl, &program, "group_get", &pipe, 960);
    for group in marks.chunks(64) {
        assert_eq!(group[0] % 64, 1);
        assert_eq!(group, Vec::from_iter(group[0]..group[0] + 64));
    }
}

test!(readers_and_writers_at_once_lose_nothing);
fn readers_and_writers_at_once_lose_nothing(cl: &Cl) {
    const ITEMS: usize = 100_000;
    let (program, pipe, gate) = (program(cl), pipe(cl, 4, 77), cl.gate());
    // On a GPU, this moves the pipe there, which the two launches then need not wait for.
    run(cl, &program, "count", &pipe, 2);
    let [sent, received] = ["put", "get"].map(|name| {
        let (kernel, marks) = (program.kernel(name), cl.zeroed::<i32>(ITEMS));
        (cl.new_queue(0).launch(kernel.args(&[&pipe, &marks]), ITEMS, &[&gate]), marks)
    });
    gate.open();
    let [sent, mut received] = [sent, received].map(|(event, marks)| {
        event.wait();
        cl.read(&marks)
    });
    received.extend(run(cl, &program, "get", &pipe, 77));
    assert!(written(&sent).len() >= 77);
    assert_eq!(read(&received), written(&sent));
}

test!(packets_pass_between_devices.only(Devices::Both));
fn packets_pass_between_devices(cl: &Cl) {
    let (program, pipe, marks) = (program(cl), pipe(cl, 4, 100), cl.zeroed::<i32>(70));
    for [from, to] in [[0, 1], [1, 0]] {
        for (name, device) in [("put", from), ("get", to)] {
            let queue = cl.queue_on(cl.devices[device], 0);
            queue.launch(program.kernel(name).args(&[&pipe, &marks]), 70, &[]).wait();
        }
        assert_eq!(read(&cl.read(&marks)), Vec::from_iter(0..70));
    }
}

test!(children_use_their_parents_pipes);
fn children_use_their_parents_pipes(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(
        "kernel void run(read_only pipe int from, write_only pipe int to) {
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(100, 20), ^{
                int id;
                read_pipe(from, &id);
                id += 1000;
                reserve_id_t r = work_group_reserve_write_pipe(to, get_local_size(0));
                write_pipe(to, r, get_local_id(0), &id);
                work_group_commit_write_pipe(to, r);
            });
        }",
    );
    let (program, from, to) = (program(cl), pipe(cl, 4, 300), pipe(cl, 4, 300));
    run(cl, &program, "put", &from, 300);
    cl.run(kernel.args(&[&from, &to]), 3);
    assert_eq!(read(&run(cl, &program, "get", &to, 320)), Vec::from_iter(1000..1300));
}

test!(one_work_item_sees_first_in_first_out);
fn one_work_item_sees_first_in_first_out(cl: &Cl) {
    let source = "typedef struct { char tag; long4 body; } Packet;
        kernel void put(write_only pipe Packet p, global long *out) {
            reserve_id_t a = reserve_write_pipe(p, 2), b = reserve_write_pipe(p, 1);
            write_pipe(p, b, 0, &(Packet){3, 30});
            commit_write_pipe(p, b);
            write_pipe(p, a, 1, &(Packet){2, 20});
            write_pipe(p, a, 0, &(Packet){1, 10});
            out[3] = write_pipe(p, a, 2, &(Packet){4, 40});
            commit_write_pipe(p, a);
            out[4] = is_valid_reserve_id(reserve_write_pipe(p, 2));
        }
        kernel void get(read_only pipe Packet p, global long *out) {
            for (Packet it; read_pipe(p, &it) == 0;) *out++ = it.tag + it.body.w;
        }";
    let (program, out) = (cl.program(source, "-cl-std=CL2.0"), cl.zeroed::<i64>(5));
    for (packet_bytes, expected) in [(4, [0, 0, 0, -1, 0]), (64, [11, 22, 33, -1, 0])] {
        let pipe = pipe(cl, packet_bytes, 4);
        for name in ["put", "get"] {
            cl.run(program.kernel(name).args(&[&pipe, &out]), 1);
        }
        assert_eq!(cl.read(&out), expected, "packets of {packet_bytes} bytes");
    }
}

test!(a_pipe_and_its_parameter_describe_themselves);
fn a_pipe_and_its_parameter_describe_themselves(cl: &Cl) {
    let (program, pipe) = (program(cl), pipe(cl, 12, 5));
    let sizes = [CL_PIPE_PACKET_SIZE, CL_PIPE_MAX_PACKETS];
    assert_eq!(sizes.map(|name| info!(u32, clGetPipeInfo(pipe.raw(), name))), [12, 5]);
    assert_eq!(info!(u32, clGetMemObjectInfo(pipe.raw(), CL_MEM_TYPE)), CL_MEM_OBJECT_PIPE);
    for (name, access) in
        [("put", CL_KERNEL_ARG_ACCESS_WRITE_ONLY), ("get", CL_KERNEL_ARG_ACCESS_READ_ONLY)]
    {
        let kernel = program.kernel(name);
        let qualifier = info!(u64, clGetKernelArgInfo(kernel.0, 0, CL_KERNEL_ARG_TYPE_QUALIFIER));
        assert_eq!(qualifier, CL_KERNEL_ARG_TYPE_PIPE.into());
        assert_eq!(info!(str, clGetKernelArgInfo(kernel.0, 0, CL_KERNEL_ARG_TYPE_NAME)), "int");
        assert_eq!(
            info!(u32, clGetKernelArgInfo(kernel.0, 0, CL_KERNEL_ARG_ACCESS_QUALIFIER)),
            access
        );
    }
}

test!(a_pipe_is_not_a_buffer);
fn a_pipe_is_not_a_buffer(cl: &Cl) {
    let make =
        |flags, size, count| try_create!(clCreatePipe(cl.context, flags, size, count, null()));
    assert_eq!(
        [make(0, 0, 1), make(0, 1, 0), make(0, u32::MAX, 1)],
        [Err(CL_INVALID_PIPE_SIZE); 3]
    );
    assert_eq!(make(CL_MEM_READ_ONLY, 4, 4), Err(CL_INVALID_VALUE));
    let (kernel, pipe, buffer) = (program(cl).kernel("put"), pipe(cl, 4, 4), cl.zeroed::<i32>(4));
    let query = call!(clGetPipeInfo(buffer.raw(), CL_PIPE_PACKET_SIZE, 0, null_mut(), null_mut()));
    let fetched = cl.queue.fetch(&pipe).unwrap_err();
    let statuses = [buffer.set(&kernel, 0), pipe.set(&kernel, 1), query, fetched];
    assert_eq!(statuses, [CL_INVALID_MEM_OBJECT; 4]);
}
