//! Tests of which loops the CPU's vectoriser takes to wait for another work-item, and of how little
//! of a kernel then runs lane by lane.

use sluice_abi::compile::Simd;
use sluice_compiler::cpu::generate;

use crate::lowered;

/// Whether a kernel with `body` yields to other work-items, and its IR for vectors of eight.
#[track_caller]
fn vectorised(body: &str) -> (bool, String) {
    let source = format!(
        "kernel void run(volatile global int *shared, global int *own, local int *near, int n) {{
            int id = get_global_id(0);
            {body}
        }}"
    );
    let generated = generate(lowered(&source, "-cl-std=CL2.0"), Simd::Avx2, Some(8)).unwrap();
    assert_eq!(generated.vectorised[0].scalar_reason, None, "{body}");
    let ir = generated.module.to_string();
    let is_vector_code = |it: &&str| it.lines().next().is_some_and(|it| it.contains("@run.x8("));
    let code = ir.split("\ndefine ").find(is_vector_code).expect("there is vector code");
    (generated.kernels[0].has_barriers, code.into())
}

#[test]
fn a_loop_that_ends_unaided_does_not_yield() {
    for body in [
        // Tickets.
        "for (int job; (job = atomic_inc(shared)) < n;) own[job] = id;",
        "for (int job; (job = atomic_sub(shared, 4)) > 0;) own[job] = id;",
        "while (4 * atomic_add(shared, n) + 3 < n) own[id]++;",
        // Appends.
        "for (int i = id; i < own[n]; i++) { int at = atomic_inc(shared); if (at < n) near[at] = i; }",
        "for (int i = id; i < n; i++) if (own[i] && atomic_inc(shared) >= n) break;",
        "for (int i = id; i; i = own[i]) if (atomic_inc(shared) < n) near[i] = id;",
        "for (int i = id; i < n; i++) { volatile int one = 1; if (atomic_add(shared, one)) own[i]++; }",
        // Retries.
        "int old; do old = *shared; while (old < id && atomic_cmpxchg(shared, old, id) != old);",
        "int seen = 0; while (!atomic_compare_exchange_weak((global atomic_int *)own, &seen, seen * 3));",
        // Searches, and a few tries.
        "int i = id; while (i < n && atomic_cmpxchg(shared + i, 0, 1)) i++; own[id] = i;",
        "for (int tries = 0; tries < 100 && atomic_xchg(shared, 1); tries++) own[id]++;",
        // Work that stops early.
        "for (int i = id; i < n && !*shared; i++) for (int j = 0; j < n; j++) if (own[i ^ j]) *shared = 1;",
    ] {
        assert!(!vectorised(body).0, "{body}");
    }
}

#[test]
fn a_loop_that_may_wait_yields() {
    for body in [
        "while (!*shared);",
        "while (atomic_inc(shared) > 0);",
        "while (atomic_inc(shared) < n) atomic_dec(shared);",
        "while (atomic_add(shared, id & 1 ? 1 : 0) < n && !shared[1]) shared[0] = 0;",
        "for (int old; old = *shared, atomic_cmpxchg(shared, old, old / 2) != old || !old;);",
        "for (int i = id; atomic_xchg(shared + i, 1); i = (i + 1) % n);",
        "for (int i = 0; i < n; i++) if (*shared) own[id] = 1, n++;",
        "for (int i = 0; i < n;) if (*shared) own[i++] = id;",
        "for (int spins = 0; spins < n && !*shared; spins++);",
    ] {
        assert!(vectorised(body).0, "{body}");
    }
}

#[test]
fn work_around_a_lock_stays_in_vectors() {
    let (_, ir) = vectorised(
        "for (int i = 0; i < n; i++) {
            int work = sqrt((float)own[id + i]);
            while (atomic_cmpxchg(shared, 0, 1));
            near[0] += work;
            atomic_xchg(shared, 0);
            own[id + i] = floor(work * 0.3f);
        }",
    );
    assert!(ir.contains("@llvm.sqrt.v8f32") && ir.contains("@llvm.floor.v8f32"), "{ir}");
}

#[test]
fn retries_in_local_memory_fold_away() {
    let retry = "old = seen, (seen = atomic_cmpxchg(at, old, as_int(as_float(old) + 2))) != old";
    for retries in ["", "if (TRY) if (TRY) if (TRY)"] {
        let (_, ir) = vectorised(&format!(
            "volatile local int *at = near + own[id]; int old, seen = *at; {} while ({retry});",
            retries.replace("TRY", retry)
        ));
        assert_eq!(ir.matches(" = fadd float").count(), 1, "{ir}");
        assert!(!ir.contains("cmpxchg") && !ir.contains("icmp eq i32"), "{ir}");
    }
}

#[test]
fn a_retry_that_reads_a_float_folds_too() {
    for update in [
        "do old = *at; while (SWAP(old) != as_int(old));",
        "do old = *at; while (as_float(SWAP(old)) != old);",
        "float seen = *at; do old = seen; while (as_int(seen = as_float(SWAP(old))) != as_int(old));",
    ] {
        let swap = "atomic_cmpxchg((volatile local int *)at, as_int(old), as_int(old + 2))";
        let (_, ir) = vectorised(&format!(
            "volatile local float *at = (local float *)near + own[id]; float old; {}",
            update.replace("SWAP(old)", swap)
        ));
        assert!(ir.contains(" = fadd float") && !ir.contains("icmp eq i32"), "{update}: {ir}");
    }
}

#[test]
fn lanes_take_a_lock_in_turn_even_where_lockstep_would_end() {
    let (_, ir) = vectorised(
        "for (bool is_done = false; !is_done;)
            if (!atomic_xchg(shared, 1)) near[0] *= 3, *shared = 0, is_done = own[id];",
    );
    assert!(!ir.contains("<8 x i32>, ptr addrspace(1)") && !ir.contains("masked.load"), "{ir}");
}

#[test]
fn tickets_index_consecutive_memory() {
    let (_, ir) = vectorised("for (int job; (job = atomic_inc(shared)) < n;) own[job] *= 3;");
    assert!(ir.contains("load <8 x i32>, ptr addrspace(1)"), "{ir}");
}

#[test]
fn updates_of_one_address_share_one_atomic() {
    // The lanes update a private copy, so the swap is apart from their arithmetic.
    let (_, ir) = vectorised(
        "int old; do old = *shared; while (atomic_cmpxchg(shared, old, old * 3 + id) != old);",
    );
    let swap = ir.split("\n\n").find(|block| block.contains("cmpxchg")).expect("there is a swap");
    assert!(!swap.contains(" mul "), "{ir}");
    let (_, ir) = vectorised("own[id] = atomic_max(shared, own[id]);");
    assert!(ir.contains("@llvm.vector.reduce.smax"), "{ir}");
}
