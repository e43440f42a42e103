//! Tests of the check `out-of-bounds`, which finds a kernel's accesses outside their objects.
//!
//! A *finding* is a problem that the tool `sluice check` reports. Each kernel states those that it
//! must give, in `// found:` comments. In kernels, `Q` is the default queue, `ONE` a range of one
//! work-item, and `ID` the global id. `NOW` and `LATER` are the enqueue flags not to wait and to
//! wait for the parent kernel.
//!
//! A `// note:` comment marks another line that a finding must point to. In both kinds of comment,
//! `*` stands for any text.

use std::ptr::null;

use sluice_abi::observe::Kind;
use sluice_tests::sys::*;
use sluice_tests::{Argument, Cl, Devices, Kernel, Local, Range, call, test};

use super::{NOTICES, check, check_with};

/// An argument that is only an address.
struct Address(*const i32);

impl Argument for Address {
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int {
        call!(clSetKernelArgSVMPointer(kernel.0, index, self.0.cast()))
    }
}

test!(a_missing_test_of_the_id_is_one_finding_with_a_count.only(Devices::Cpu));
fn a_missing_test_of_the_id_is_one_finding_with_a_count(cl: &Cl) {
    let source = "kernel void run(global const int *in, global int *out) {
        out[ID] = in[ID] + 1; // found: write past the end of `out`, which has 1000 elements
    }";
    let (input, out) = (cl.buffer(&[1; 1000]), cl.zeroed::<i32>(1000));
    let findings = check_with(cl, source, Range::grouped([1024], [1024]), &[&input, &out]);
    let finding = &findings[0];
    // 24 work-items each read and write past the end. In these tests every command has the id 7.
    assert_eq!((finding.kind, finding.count, finding.command), (Kind::OutOfBounds, 48, 7));
    let (place, label) = &finding.places[0];
    assert_eq!((&*place.file, &*place.text), ("<source>", source.lines().nth(1).unwrap()));
    assert_eq!(label, "work-item 1000 of `run` writes element 1000");
    assert_eq!(cl.read(&out), [2; 1000]);
}

test!(a_wild_access_is_skipped_and_reads_zero.only(Devices::Cpu));
fn a_wild_access_is_skipped_and_reads_zero(cl: &Cl) {
    let source = "kernel void run(global int *out, global int *none, long far) {
        out[far * (ID + 1)] = 5; // found: write past the end of `out`*
        out[ID] = 1 + out[ID - far]; // found: read before the start of `out`*
        none[ID] = 3; // found: write through `none`, which is null
        int seen = 1;
        while (!atomic_compare_exchange_weak((global atomic_int *)out + far, &seen, 2)); // found: *
    }";
    let out = cl.zeroed::<i32>(64);
    check_with(cl, source, 64, &[&out, &Address(null()), &(1i64 << 40)]);
    assert_eq!(cl.read(&out), [1; 64]);
}

test!(a_sub_buffer_ends_where_its_neighbour_starts.only(Devices::Cpu));
fn a_sub_buffer_ends_where_its_neighbour_starts(cl: &Cl) {
    let source = "kernel void run(global int *all, global int *low, global int *high) {
        all[40] = 1;
        low[32] = 2; // found: write past the end of `low`, which has 32 elements
        global int *end = low + 32;
        enqueue_kernel(Q, NOW, ONE, ^{
            all[41] = end[-1] = 3;
            high[-2] = 4; // found: write before the start of `high`*
            end[1] = 5; // found: write past the end of `low`*
        });
    }";
    let all = cl.zeroed::<i32>(64);
    check_with(cl, source, 1, &[&all, &all.part(0..32), &all.part(32..64)]);
    let written: Vec<_> = (0..).zip(cl.read(&all)).filter(|&(_, value)| value != 0).collect();
    assert_eq!(written, [(31, 3), (40, 1), (41, 3)]);
}

test!(each_kind_of_array_has_bounds.only(Devices::Cpu));
fn each_kind_of_array_has_bounds(cl: &Cl) {
    let source = "global int totals[3];
    constant short weights[] = {1, 2, 3};
    kernel void run(global int *out, local int *given, local int *next) {
        local int tile[32], grid[4][4];
        int own[8] = {0}, i = get_local_id(0);
        tile[i + 1] = i; // found: write past the end of `tile`, which has 32 elements
        grid[i / 4][i % 4] = i; // found: write past the end of `grid`, which has 64 bytes
        given[i] = next[i] = i; // found: write past the end of `given`, which has 8 elements
        for (int k = 0; k <= 8; k++) own[k] += i; // found: write past the end of `own`*
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[i] = own[i % 8]; // found: write past the end of `totals`*
        out[i] = tile[i] + weights[i]; // found: read past the end of `weights`*
    }";
    check_with(
        cl,
        source,
        Range::grouped([32], [32]),
        &[&cl.zeroed::<i32>(32), &Local(32), &Local(128)],
    );
}

test!(built_in_functions_and_copies_are_checked.only(Devices::Cpu));
fn built_in_functions_and_copies_are_checked(cl: &Cl) {
    let source = "typedef struct { int a[5]; } Five;
    int get(global int *from, int at) {
        return from[at]; // found: read past the end of `out`*
    }
    kernel void run(global int *out) {
        local int tile[64];
        int4 v = vload4(0, out + 61); // found: read past the end of `out`*
        vstore3(v.xyz, 21, out); // found: write past the end of `out`*
        vstore_half(1.0f, 128, (global half *)out); // found: write past the end of `out`*
        atomic_inc(out + 64); // found: write past the end of `out`*
        fract(1.5f, (global float *)out - 1); // found: write before the start of `out`*
        event_t done = async_work_group_copy(tile, out + 1, 64, 0); // found: read past the end*
        wait_group_events(1, &done);
        ((global Five *)out)[12] = ((global Five *)out)[0]; // found: write past the end of `out`*
        out[0] = tile[0] + get(out, 64); // note: reached from here
    }";
    check(cl, source, 1);
}

test!(a_child_inherits_the_bounds_of_what_it_captures.only(Devices::Cpu));
fn a_child_inherits_the_bounds_of_what_it_captures(cl: &Cl) {
    let source = "typedef struct { global int *cells; int width; } Row;
    void descend(Row row, int depth) {
        if (depth == 0) row.cells[ID] = 1; // found: write past the end of `out`*
        else enqueue_kernel(Q, NOW, ndrange_1D(depth == 1 ? row.width : 1), ^{ descend(row, depth - 1); });
    }
    kernel void run(global int *out) {
        descend((Row){out + ID * 100000000, 8}, 3);
        enqueue_kernel(Q, NOW, ndrange_1D(4, 4), ^(local void *first, local void *second) {
            ((local int *)first)[ID] = 1; // found: write past the end of `first`, which has 12 bytes
            ((local int *)second)[ID] = 1;
        }, 12u, 16u);
    }";
    // Two of the three rows lie outside `out`, and each has 8 cells.
    assert_eq!(check(cl, source, 3)[0].count, 16);
}

test!(shared_memory_has_the_bounds_of_its_allocation.only(Devices::Cpu));
fn shared_memory_has_the_bounds_of_its_allocation(cl: &Cl) {
    let source = "kernel void run(global int *middle, global ulong *links) {
        middle[-4] = middle[3];
        middle[4] = 1; // found: write past the end of `middle`, which has 8 elements
        ((global int *)links[0])[8] = 1; // found: write past the end of an SVM allocation*
        ((global int *)links[1])[100] = 1;
        ((global int *)links[2])[1] = 1; // found: write through a pointer, which is null
    }";
    let [one, other] = [(); 2].map(|()| call!(clSVMAlloc(cl.context, 0, 32, 0)).cast::<i32>());
    let mut host = vec![0; 101];
    let links = cl.buffer(&[other as u64, host.as_mut_ptr() as u64, 0]);
    check_with(cl, source, 1, &[&Address(one.wrapping_add(4)), &links]);
    assert_eq!(host[100], 1);
}

test!(an_endless_search_is_ended.only(Devices::Cpu));
fn an_endless_search_is_ended(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        long at = 0;
        while (out[at] != -1) at++; // found: read past the end of `out`*
        out[0] = at;
    }";
    check(cl, source, 1);
    assert!(NOTICES.lock().unwrap()[0].starts_with("some work-items of `run` were ended"));
}

test!(accesses_up_to_the_edge_are_fine.only(Devices::Cpu));
fn accesses_up_to_the_edge_are_fine(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int tile[64];
        if (ID < 64) tile[ID] = out[ID];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ID == 0) vstore3(vload3(0, tile + 61) + 1, 0, out + 61);
        if (ID > 0 && ID < 61 && tile[ID - 1] + tile[ID + 3] == 0) out[ID] = 2;
    }";
    check(cl, source, Range::grouped([100], [100]));
}

test!(a_pointer_may_stand_outside_its_object.only(Devices::Cpu));
fn a_pointer_may_stand_outside_its_object(cl: &Cl) {
    let source = "int sum(const int *from, const int *end) {
        int total = 0;
        while (from != end) total += *from++;
        return total;
    }
    kernel void run(global int *small, global int *large) {
        global int *from_one = small - 1, *both[] = {small, large + 64};
        global int *either = ID % 2 ? large : small;
        int own[] = {1, 2, 3};
        const int *any = ID % 2 ? (const int *)own : (const int *)small;
        int total = either[ID % 2 ? 63 : 3] + both[ID % 2][ID % 2 ? -1 : 3] + sum(any, any + 3);
        if (ID == 0) enqueue_kernel(Q, LATER, ndrange_1D(4), ^{ from_one[ID + 1] = total; });
    }";
    let small = cl.buffer(&[1; 4]);
    check_with(cl, source, 8, &[&small, &cl.zeroed::<i32>(64)]);
    assert_eq!(cl.read(&small), [5; 4]);
}

test!(the_library_keeps_its_own_memory_to_itself.only(Devices::Cpu));
fn the_library_keeps_its_own_memory_to_itself(cl: &Cl) {
    let source = r#"kernel void run(global int *out) {
        out[ID] = work_group_scan_inclusive_add(1) + sub_group_reduce_max((int)sin(1e30f * ID));
        if (ID == 0) enqueue_kernel(Q, LATER, ONE, ^{ printf("%d\n", out[63]); });
        if (ID == 1) enqueue_kernel(Q, LATER, ONE, ^{ printf("%d\n", out[63]); });
    }"#;
    check(cl, source, Range::grouped([64], [64]));
}
