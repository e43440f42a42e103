//! Asks the compiler about a program in the two steps that the driver takes, for `sluice build` and
//! `sluice trace`. A build *describes* the kernels. A *variant*, the code of one kernel for some
//! facts of its launch, is then made from the bitcode of that description.

use sluice_abi::compile::{
    COMPILER_NAME, Goal, Input, Options, Request, Response, Show, Target, Variant,
};
use sluice_abi::program::Program;
use sluice_program_cache::{Builder, CompilerError};

use crate::failure::Failure;
use crate::{driver, settings};

/// Runs the compiler that lies beside the driver's library.
pub fn builder() -> Result<Builder, Failure> {
    Ok(Builder::new(driver::find()?.with_file_name(COMPILER_NAME), &settings::read(&[])?))
}

/// The bitcode and the description in the response to a build, if its kernels are compiled at their
/// launches. Otherwise the build has failed, or has compiled the whole program.
pub fn on_demand(built: &Response) -> Option<(&[u8], &Program)> {
    let output = built.output.as_ref()?;
    let program = &output.executable.as_ref()?.program;
    program.is_on_demand.then_some((&output.bitcode, program))
}

/// Compiles one variant from the `bitcode` that [`on_demand`] gave.
pub fn variant(
    builder: &Builder,
    bitcode: &[u8],
    target: &Target,
    variant: Variant,
    show: Option<Show>,
) -> Result<Response, CompilerError> {
    builder.inspect(&Request {
        input: Input::Bitcode(vec![bitcode.to_vec().into()]),
        options: Options { goal: Goal::Variant(variant), show, ..Options::default() },
        target: Some(target.clone()),
    })
}
