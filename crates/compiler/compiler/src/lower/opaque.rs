//! *Opaque operations*: x86's instructions that work on each element of a vector, and that LLVM has
//! no portable intrinsic for.
//!
//! Until the very end each is a call of an undefined function, which the vectoriser widens as it
//! does arithmetic. LLVM may share and hoist such calls, but never folds them, so a result does not
//! depend on what a variant knows. The library declares the scalar forms, in `maths/avx512.h`.

use crate::ir::{Builder, Module, Place, Type, Value};

/// A function's name is this, the operation's name, `_float` or `_double`, and for vectors
/// `.LANES`.
const PREFIX: &str = "__sluice_x86_";

/// One such operation, for `float` or `double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    /// An estimate of `1 / sqrt(x)`. It is the only one that does not need AVX-512.
    RsqrtEstimate,
    /// `x * 2^floor(y)`.
    Scale,
    /// `floor(log2(|x|))`.
    Exponent,
    /// `x` over that power of two, or NaN if `x` is negative.
    Significand,
    /// An entry of a table of 16, by the low bits of an index. The table's address stays a scalar.
    Lookup,
}

impl Opaque {
    const ALL: [Self; 5] =
        [Self::RsqrtEstimate, Self::Scale, Self::Exponent, Self::Significand, Self::Lookup];

    /// The operation that `function` stands for.
    pub fn of_function(function: Value) -> Option<Self> {
        let name = function.name();
        let (operation, _) = name.strip_prefix(PREFIX)?.split_once('_')?;
        Self::ALL.into_iter().find(|it| it.name() == operation)
    }

    /// The operation that `instruction` calls.
    pub fn called_by(instruction: Value) -> Option<Self> {
        instruction.called_function().and_then(Self::of_function)
    }

    /// Calls it on scalars or vectors, for a result of type `ty`.
    pub fn call(self, module: &Module, builder: &Builder, ty: Type, arguments: &[Value]) -> Value {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        builder.call(self.declare(module, ty, &parameters), arguments)
    }

    /// Its function for a result of type `ty`.
    pub fn declare(self, module: &Module, ty: Type, parameters: &[Type]) -> Value {
        let element = if ty.scalar() == Type::f32() { "float" } else { "double" };
        let lanes = if ty.is_vector() { format!(".{}", ty.lanes()) } else { String::new() };
        let name = format!("{PREFIX}{}_{element}{lanes}", self.name());
        let function = module.declare(&name, ty.function(parameters));
        make_pure(function);
        function
    }

    /// It is the instruction's, where there is just one.
    fn name(self) -> &'static str {
        match self {
            Self::RsqrtEstimate => "rsqrt",
            Self::Scale => "scalef",
            Self::Exponent => "getexp",
            Self::Significand => "getmant",
            Self::Lookup => "lookup",
        }
    }
}

/// Lets LLVM hoist the operations that the library has declared, which OpenCL C cannot say.
pub fn allow_hoisting(module: &Module) {
    let functions = module.functions().into_iter();
    functions.filter(|&it| Opaque::of_function(it).is_some()).for_each(make_pure);
}

/// Says that a declared function has no effect, and depends only on its arguments.
pub fn make_pure(function: Value) {
    for attribute in ["memory", "nounwind", "speculatable", "willreturn"] {
        function.add_attribute(Place::Function, attribute);
    }
}
