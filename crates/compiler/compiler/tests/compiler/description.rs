//! Tests of what the compiler tells the runtime about kernels: the layout of their arguments, their
//! attributes, and which memory they may write.

use sluice_abi::program::{ArgumentKind, Kernel};
use sluice_compiler::ir::Module;
use sluice_compiler::{compile, lower};

use crate::{bitcode, lowered, request};

/// The descriptions of the kernels of `source`, then those of the blocks that they enqueue.
fn kernels(source: &str, options: &str) -> Vec<Kernel> {
    lowered(source, options).kernels.into_iter().map(|lowered| lowered.kernel).collect()
}

#[test]
fn arguments_have_their_c_sizes_and_do_not_overlap() {
    let source = "
        typedef struct { char tag; float3 point; } Tagged;
        typedef struct __attribute__((packed)) { char tag; int count; } Packed;
        typedef queue_t Queue;
        kernel void k(char a, char3 b, short c, double16 d, local int *e, Tagged f, Packed g,
                      constant int *h, Queue i, global const volatile uint *restrict j) {}";
    let kernel = &kernels(source, "-cl-std=CL2.0")[0];
    let layout: Vec<_> = kernel.arguments.iter().map(|a| (a.kind, a.offset, a.size)).collect();
    use ArgumentKind::*;
    let expected = [
        (Value, 0, 1),
        (Value, 4, 4),
        (Value, 8, 2),
        (Value, 16, 128),
        (Local, 144, 4),
        (Value, 152, 32),
        (Value, 184, 5),
        (Constant, 192, 8),
        (Queue, 200, 8),
        (Global { may_write: false }, 208, 8),
    ];
    assert_eq!((layout.as_slice(), kernel.argument_bytes), (&expected[..], 216));
    let last = &kernel.arguments[9];
    assert_eq!((&*last.name, &*last.type_name), ("j", "uint*"));
    assert_eq!(last.qualifiers, "restrict const volatile");
}

#[test]
fn a_queue_is_still_a_queue_where_it_is_cast() {
    let source = "kernel void k(queue_t q, global long *out) { *out = (long)q; }";
    let queue = &kernels(source, "")[0].arguments[0];
    assert_eq!((queue.kind, queue.size, &*queue.type_name), (ArgumentKind::Queue, 8, "queue_t"));
}

#[test]
fn a_buffer_is_read_only_unless_a_write_could_reach_it() {
    let cases = [
        ("", false),
        ("out[0] = p[out[1]];", false),
        ("for (global int *q = p; q < p + 9; q++) *out += *q;", false),
        ("*(global Row *)out = *(global Row *)p;", false),
        ("vstore4(vload4(1, p), 0, out);", false),
        ("p[3] = 1;", true),
        ("set(p);", true),
        (r#"*p = printf("%d", *out);"#, true),
        ("*(out[0] ? p : out) = 1;", true),
        ("*(global Row *)p = *(global Row *)out;", true),
        ("atomic_inc(p);", true),
        ("*(global int *)((ulong)p + 4) = 1;", true),
        ("global int *both[] = {p, out}; *both[out[0]] = 1;", true),
        ("enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *p = 1; });", true),
    ];
    for (body, may_write) in cases {
        for (parameters, index) in [("p, global int *out", 0), ("out, global int *p", 1)] {
            let source = format!(
                "typedef struct {{ int cells[40]; }} Row;
                 void set(int *p) {{ *p = 1; }}
                 kernel void k(global int *{parameters}) {{ {body} }}"
            );
            let kind = kernels(&source, "-cl-std=CL2.0")[0].arguments[index].kind;
            assert_eq!(kind, ArgumentKind::Global { may_write }, "{body}");
        }
    }
}

/// Each case is a kernel's body, and whether it or a block that it enqueues may write through a
/// pointer that is not known to come from a pointer argument or a variable.
#[test]
fn a_write_is_of_unknown_origin_unless_it_leads_back_to_an_argument_or_a_variable() {
    let cases = [
        ("p[*p] = 1; atomic_inc(p + 1); vstore4((int4)1, 3, p);", false),
        ("for (global int *q = p; q < p + *p; q++) *q = 1;", false),
        ("int own[9]; own[*p] = 1; *(*p ? own + 1 : (int *)&total) = own[p[1]];", false),
        ("*l = work_group_reduce_add(*p); async_work_group_copy(p, l, 4, 0);", false),
        ("*p = **table + *holder.to;", false),
        ("table[0] = p; *to_global((int *)p) = 1;", false),
        ("write_imagef(image, (int2)(*p), 1);", false),
        ("write_pipe(packets, p);", false),
        (r#"printf("%d", *p);"#, false),
        ("*same(p) = 1; set(p);", false),
        ("RUN(*p = 1; RUN(p[1] = **table;););", false),
        ("global int *q = *table; RUN(*p = *q;);", false),
        ("global int *t[9] = {p, p + 1, p + 2}; *t[*p] = 1;", false),
        ("Holder h[2] = {{1, p}, {2, p + 1}}; Holder c = h[*p]; *c.to = 1;", false),
        ("global int *t[2] = {p, *table}; *t[*p] = 1;", true),
        ("Holder h[2] = {{1, p}, holder}; *h[*p].to = 1;", true),
        ("global int *t[2] = {p, p}; ((ulong *)t)[p[1]] = address; *t[*p] = 1;", true),
        ("global int *t[2] = {p, p}, **u[2] = {t, t + 1}; *u[p[1]] = *table; *t[*p] = 1;", true),
        ("**table = 1;", true),
        ("atomic_inc(*table);", true),
        ("*holder.to = 1;", true),
        ("*(global int *)address = 1;", true),
        ("*(global int *)*(global ulong *)p = 1;", true),
        ("*(*p ? p : *table) = 1;", true),
        ("*kept = 1;", true),
        ("set(p); set(*table);", true),
        ("*same(*table) = 1;", true),
        ("RUN(**table = 1;);", true),
        ("global int *q = *table; RUN(RUN(*q = 1;););", true),
        ("RUN(*holder.to = 1;);", true),
    ];
    let mut source = String::from(
        "#define RUN(...) enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ __VA_ARGS__ })
         typedef struct { long before; global int *to; } Holder;
         global int total, *kept;
         __attribute__((noinline)) void set(int *p) { *p = 1; }
         __attribute__((noinline)) int *same(int *p) { return p + *p; }\n",
    );
    for (index, (body, _)) in cases.iter().enumerate() {
        source += &format!(
            "kernel void k{index}(global int *p, global int *global *table, Holder holder,
                ulong address, local int *l, write_only image2d_t image,
                write_only pipe int packets) {{ {body} }}\n"
        );
    }
    let found = kernels(&source, "-cl-std=CL2.0");
    let found = cases.iter().zip(found).map(|((body, _), it)| (*body, it.writes_unknown_pointer));
    assert_eq!(Vec::from_iter(found), cases);
}

#[test]
fn attributes_are_reported() {
    let source = "__attribute__((reqd_work_group_size(8, 2, 1), work_group_size_hint(1, 2, 3),
                                 vec_type_hint(ushort4))) kernel void k() {}";
    let kernel = &kernels(source, "")[0];
    assert_eq!(kernel.required_group, Some([8, 2, 1]));
    let expected = "reqd_work_group_size(8,2,1) work_group_size_hint(1,2,3) vec_type_hint(ushort4)";
    assert_eq!(kernel.attributes, expected);
}

#[test]
fn groups_must_be_uniform_before_2_0_or_on_request() {
    let uniform = |options| kernels("kernel void k() {}", options)[0].uniform_groups;
    assert!(uniform("") && uniform("-cl-std=CL1.1"));
    assert!(uniform("-cl-std=CL3.0 -cl-uniform-work-group-size"));
    assert!(!uniform("-cl-std=CL2.0") && !uniform("-cl-std=CL3.0"));
}

#[test]
fn blocks_follow_the_kernels_and_hold_only_captures_and_local_offsets() {
    let source = "
        kernel void first(global int *out, char c) {
            void (^twice)(void) = ^{ barrier(CLK_LOCAL_MEM_FENCE); };
            void (^never)(void) = ^{ out[0] = 1; };
            never();
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), twice);
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(2), twice);
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1),
                           ^(local void *a, local void *b) { out[0] = c; }, 4u, 4u);
        }
        kernel void second() {}";
    let kernels = kernels(source, "-cl-std=CL3.0");
    let facts: Vec<_> = kernels
        .iter()
        .map(|k| (k.is_block, k.argument_bytes, k.enqueues, k.has_barriers))
        .collect();
    let expected = [
        (false, 16, true, false),
        (false, 0, false, false),
        (true, 0, false, true),
        (true, 24, false, false),
    ];
    assert_eq!(facts, expected);
    assert_eq!([&kernels[0].name, &kernels[1].name], ["first", "second"]);
}

#[test]
fn only_global_variables_count_towards_their_total() {
    let source = "
        global int3 a; global char b[5] = {1}; constant int c = 1;
        kernel void k() { static global long d; local int e; ^{ d++; }(); }";
    let module = Module::from_bitcode(&bitcode(compile(&request(source, "-cl-std=CL2.0"))));
    assert_eq!(lower::variable_bytes(&module.unwrap()), 16 + 5 + 8);
}
