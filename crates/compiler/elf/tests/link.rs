//! Tests of the linker. Each compiles LLVM IR to objects, links them, and loads the result with
//! `dlopen`.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;

use sluice_llvm::{Emit, Machine, Module};

/// Makes an object of each piece of `ir` between lines of `---`, and links them.
fn link(ir: &str) -> sluice_elf::Result<Vec<u8>> {
    let machine = Machine::new("x86_64-unknown-linux-gnu", "x86-64", "").unwrap();
    let object = |piece| {
        let module = Module::parse(piece).unwrap();
        module.retarget(&machine);
        machine.emit(&module, Emit::Object).unwrap()
    };
    sluice_elf::link(&ir.split("---").map(object).collect::<Vec<_>>(), "foreign.").map(|it| it.code)
}

/// Calls the function `i64 @run(i64)` of `ir` with each input in turn.
fn run<const N: usize>(ir: &str, inputs: [u64; N]) -> [u64; N] {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, link(ir).unwrap()).unwrap();
    let path = CString::new(file.path().as_os_str().as_bytes()).unwrap();
    // SAFETY: the library has no initialisers, `run` has this type, and it is called only while
    // the library is open.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "{:?}", std::ffi::CStr::from_ptr(libc::dlerror()));
        let run: Option<extern "C" fn(u64) -> u64> =
            std::mem::transmute(libc::dlsym(library, c"run".as_ptr()));
        let outputs = inputs.map(|input| run.unwrap()(input));
        libc::dlclose(library);
        outputs
    }
}

#[test]
fn pointers_in_data_are_relocated() {
    let ir = "
        @table = internal constant [3 x i64] [i64 10, i64 20, i64 30]
        @total = global i64 100
        @places = internal constant [2 x ptr] [ptr getelementptr (i64, ptr @table, i64 2), ptr @total]
        define i64 @run(i64 %index) {
            %slot = getelementptr ptr, ptr @places, i64 %index
            %place = load ptr, ptr %slot
            %value = load i64, ptr %place
            store i64 7, ptr @total
            ret i64 %value
        }";
    assert_eq!(run(ir, [1, 0, 1]), [100, 30, 7]);
}

#[test]
fn zeroes_take_no_room_in_the_file_and_libc_is_callable() {
    let ir = "
        @zeroes = internal global [10000000 x i8] zeroinitializer, align 128
        define i64 @run(i64 %count) {
            call void @llvm.memset.p0.i64(ptr @zeroes, i8 1, i64 %count, i1 false)
            %next = getelementptr i8, ptr @zeroes, i64 1
            call void @llvm.memmove.p0.p0.i64(ptr %next, ptr @zeroes, i64 %count, i1 false)
            %last = getelementptr i8, ptr @zeroes, i64 9999992
            %value = load i64, ptr %last
            ret i64 %value
        }";
    assert!(link(ir).unwrap().len() < 20_000);
    assert_eq!(run(ir, [0, 9_999_993]), [0, 0x0101]);
}

#[test]
fn any_other_import_is_named() {
    let ir = "declare void @fmodf() define void @run() { call void @fmodf() ret void }";
    assert!(link(ir).unwrap_err().to_string().contains("`fmodf`"));
}

#[test]
fn objects_use_each_others_symbols_and_keep_their_own() {
    let ir = "
        @total = external hidden global i64
        @own = internal global i64 1
        declare hidden void @add(i64)
        define i64 @run(i64 %amount) {
            store i64 0, ptr @own
            call void @add(i64 %amount)
            %total = load i64, ptr @total
            ret i64 %total
        }
        ---
        @total = hidden global i64 100
        @own = internal global i64 2
        define hidden void @add(i64 %amount) {
            %factor = load i64, ptr @own
            %more = mul i64 %amount, %factor
            %old = atomicrmw add ptr @total, i64 %more monotonic
            ret void
        }";
    assert_eq!(run(ir, [1, 10]), [102, 122]);
}
