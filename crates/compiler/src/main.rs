//! The compiler program.
//!
//! With no arguments it answers one request, as `sluice_abi::compile` describes. A panic or a fatal
//! error of LLVM ends it with a message on standard error, which the runtime puts in the build log.

mod developer;

use std::error::Error;
use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::thread;

/// Clang and LLVM recurse on the program's structure, and the application may have set a small limit.
const STACK_BYTES: usize = 256 << 20;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    let job = if std::env::args_os().len() > 1 { developer::run } else { serve };
    let outcome = match thread::Builder::new().stack_size(STACK_BYTES).spawn(job) {
        Ok(worker) => worker.join().unwrap_or_else(|_| Err("this is a fault in Sluice".into())),
        Err(error) => Err(error.into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn serve() -> Outcome {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let request = postcard::from_bytes(&request)
        .map_err(|_| "standard input holds no request; see `sluice-compiler --help`")?;
    let mut output = io::stdout().lock();
    output.write_all(&postcard::to_stdvec(&sluice_compiler::compile(&request))?)?;
    Ok(output.flush()?)
}
