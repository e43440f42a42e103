//! Tests of what programs that were written for NVIDIA's own compiler rely on: its macros, its
//! options and its inline PTX. They also check that each generation of GPU can take Sluice's PTX.

use std::process::Command;
use std::{env, fs};

use sluice_abi::compile::{Input, Request, Response};
use sluice_abi::language::{AssemblerOptions, NVIDIA_EXTENSIONS};
use sluice_compiler::compile;

use crate::ptx::{assembled, generate};
use crate::{GPU, bitcode, request};

/// Uses most of what the back end and the built-in library turn into particular instructions.
const WIDE_RANGING: &str = r#"
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void plain(global float4 *x, global half2 *h, global ulong *n, image2d_t image) {
        local atomic_uint count;
        size_t i = get_global_id(0);
        x[i] = fmax(exp(x[i]), tanh(read_imagef(image, (int2)(i, 0)))) / native_sqrt(x[i + 1]);
        h[i] = fmin(fma(h[i], h[i + 1], fabs(h[i + 2])), (half2)x[i].x);
        n[i] = mul_hi(rotate(n[i], n[0]), (ulong)sub_group_reduce_add(popcount((uint)n[1])));
        n[i] += sub_group_ballot(atomic_fetch_max(&count, i) > 2).x + work_group_reduce_min(i);
        printf("%f", sqrt((double)atomic_exchange((global atomic_ulong *)n, 7)));
    }
    kernel void parent(global int *out) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(64), ^{ atomic_inc(out); });
    }"#;

/// Checks that the assembler which the environment `variable` names takes the PTX for each GPU.
fn assemble_for(capabilities: &[u32], variable: &str) {
    let ptxas = env::var_os(variable)
        .unwrap_or_else(|| panic!("run `cargo xtask test`, or set {variable} to a `ptxas`"));
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["program.ptx", "program.cubin"].map(|name| folder.path().join(name));
    for &capability in capabilities {
        let (ptx, _) = generate(WIDE_RANGING, "-cl-std=CL2.0", capability).unwrap();
        assert!(ptx.contains(&format!(".target sm_{capability}\n")), "{capability}");
        fs::write(&input, ptx).unwrap();
        let mut command = Command::new(&ptxas);
        command.args([&format!("-arch=sm_{capability}"), "-O1", "-o"]).args([&output, &input]);
        let ran = command.output().unwrap();
        assert!(ran.status.success(), "{capability}: {}", String::from_utf8_lossy(&ran.stderr));
    }
}

#[test]
fn the_oldest_drivers_assembler_takes_the_ptx_for_volta_to_hopper() {
    assemble_for(&[70, 72, 75, 80, 86, 87, 89, 90], "OLDEST_PTXAS");
}

#[test]
fn a_new_assembler_takes_the_ptx_for_turing_to_blackwell() {
    assemble_for(&[75, 90, 100, 103, 110, 120, 121], "PTXAS");
}

#[test]
fn nvidias_macros_are_defined_only_on_request() {
    let mut source = String::from("_Static_assert(__NV_CL_C_VERSION == 120, \"\");\n");
    for name in NVIDIA_EXTENSIONS {
        source += &format!("#pragma OPENCL EXTENSION {name} : enable\n");
        source += &format!("_Static_assert({name}, \"\");\n");
    }
    let mut request = request(source, "-Werror");
    let log = compile(&request).log;
    for name in [&["__NV_CL_C_VERSION"], NVIDIA_EXTENSIONS].concat() {
        assert!(log.contains(&format!("undeclared identifier '{name}'")), "{log}");
    }
    request.options.nvidia_macros = true;
    let Response { output, log, .. } = compile(&request);
    assert!(output.is_some() && log.is_empty(), "{log}");
}

#[test]
fn each_kernel_keeps_the_assemblers_options_that_it_was_compiled_with() {
    let options = "-cl-nv-maxrregcount=40 -cl-nv-opt-level=1 -cl-nv-verbose";
    let pieces = [("kernel void a() {}", options), ("kernel void b() {}", "")]
        .map(|(source, options)| bitcode(compile(&request(source, options))).into());
    let input = Input::Bitcode(pieces.into());
    let linked = compile(&Request { input, target: Some(GPU), ..request("", "") });
    let kernels = linked.output.unwrap().executable.unwrap().program.kernels;
    let given =
        AssemblerOptions { max_registers: Some(40), optimisation_level: Some(1), is_verbose: true };
    assert_eq!([kernels[0].assembler, kernels[1].assembler], [given, AssemblerOptions::default()]);
}

#[test]
fn inline_ptx_may_name_a_register_with_one_percent_sign() {
    let source = r#"
        #define READ(name, to) asm volatile("mov.u32 %0, %" #name ";" : "=r"(to))
        kernel void run(global uint *x) {
            asm("mov.u32 %0, %laneid;" : "=r"(x[0]));
            asm("mov.u32 %[out], %%warpid;" : [out] "=r"(x[1]));
            READ(smid, x[2]);
            asm("{ .reg .pred %p; setp.eq.u32 %p, %1, 0;"
        #if (1)
                "selp.u32 %0, 5, 6, %p; }"
        #endif
                : "=r"(x[3]) : "r"(x[4]));
            asm("{ .reg .u32 t; mov.u32 t, %nwarpid; }");
            printf("%lu", (ulong)x[5]);
        }"#;
    let ptx = assembled(source, "-Werror", 90);
    for text in [" %laneid;", " %warpid;", " %smid;", "5, 6, %p;", " %nwarpid;"] {
        assert!(ptx.contains(text), "{text}: {ptx}");
    }
    let (_, program) = generate(source, "", 90).unwrap();
    assert_eq!(program.kernels[0].formats, [b"%lu"]);
}

#[test]
fn the_unroll_pragma_gives_the_number_of_copies() {
    let copies = |pragma: &str, count: &str| {
        let source = format!(
            "kernel void run(int n) {{
                {pragma}
                for (int i = 0; i < {count}; i++) asm volatile(\"pmevent 1;\");
            }}"
        );
        let (ptx, _) = generate(&source, "", 90).unwrap();
        ptx.split(".entry").nth(1).unwrap().matches("pmevent").count()
    };
    assert_eq!(copies("#pragma unroll", "2000"), 2000);
    assert_eq!(copies("#pragma unroll 5", "1000"), 5);
    assert_eq!(copies("#pragma unroll 1", "4"), 1);
    assert_eq!(copies("#pragma unroll 1", "n"), 1);
}
