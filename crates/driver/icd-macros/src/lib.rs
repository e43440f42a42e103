//! The attribute that makes a C entry point from a Rust function, for `sluice-icd`, the library
//! that the OpenCL loader opens.
//!
//! In that crate, each parameter's type implements `ffi::FromC`, whose `Raw` is the tuple of C
//! parameters that the type is made from. `ffi::Part<N>` names the type of that tuple's field `N`.
//! `ffi::status` and `ffi::creation` run the body, and turn its result into what C expects.

use proc_macro::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, Ident, ItemFn, Type, parse_macro_input};

/// The types that stand for several consecutive C parameters, and how many.
const COMPOUNDS: &[(&str, usize)] = &[
    ("Answer", 3),
    ("Binaries", 5),
    ("BufferContents", 2),
    ("Callback", 2),
    ("Headers", 3),
    ("ImageRegion", 4),
    ("List", 2),
    ("NativeCall", 6),
    ("NdRange", 4),
    ("OutList", 3),
    ("Pattern", 2),
    ("Query", 4),
    ("ReadableBytes", 2),
    ("Rectangles", 7),
    ("Schedule", 3),
    ("Source", 3),
    ("SubRegion", 2),
    ("SvmCopy", 3),
    ("SvmFill", 4),
    ("SvmFreeList", 4),
    ("SvmRanges", 3),
    ("Value", 2),
    ("WritableBytes", 2),
];

/// `#[entry(clName)]` adds the C function `clName` beside the function that it marks.
///
/// The C function converts each argument through `ffi::FromC`, in order, and catches panics. For a
/// function that returns `Result<()>` it returns the status. For any other it takes `errcode_ret`
/// last, and returns a pointer. The dispatch table's types check the resulting signature.
///
/// The function may be `unsafe`, if it needs only what the specification asks of the application.
#[proc_macro_attribute]
pub fn entry(name: TokenStream, function: TokenStream) -> TokenStream {
    let name = parse_macro_input!(name as Ident);
    let function = parse_macro_input!(function as ItemFn);

    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for (position, input) in function.sig.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else { panic!("an entry point has no `self`") };
        let ty = &input.ty;
        let raw = quote!(<#ty as crate::ffi::FromC>::Raw);
        let parts: Vec<_> =
            (0..width(ty)).map(|part| format_ident!("c{position}_{part}")).collect();
        for (index, part) in parts.iter().enumerate() {
            parameters.push(quote!(#part: <#raw as crate::ffi::Part<#index>>::Type));
        }
        arguments.push(quote!(<#ty as crate::ffi::FromC>::from_c((#(#parts,)*))?));
    }

    let body = &function.sig.ident;
    let call = quote!(|| unsafe { #body(#(#arguments),*) });
    let rest = if function.sig.output.to_token_stream().to_string().contains("()") {
        quote!((#(#parameters),*) -> i32 { crate::ffi::status(#call) })
    } else {
        quote!((#(#parameters,)* errcode_ret: *mut i32) -> *mut std::ffi::c_void {
            unsafe { crate::ffi::creation(errcode_ret, #call) }
        })
    };
    quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        #[allow(non_snake_case, unused_unsafe, clippy::redundant_closure)]
        pub(crate) unsafe extern "C" fn #name #rest
    }
    .into()
}

/// How many C parameters a type stands for.
fn width(ty: &Type) -> usize {
    let Type::Path(path) = ty else { return 1 };
    let is_named = |name: &str| path.path.segments.last().is_some_and(|last| last.ident == name);
    COMPOUNDS.iter().find(|(name, _)| is_named(name)).map_or(1, |&(_, width)| width)
}
