//! Makes the vector forms of *helpers*: the functions that a kernel calls, and that were not
//! inlined.
//!
//! A vector form is the helper after whole-function vectorisation, as with OpenMP's `declare simd`.
//! It is made for a width, for the *shapes* of its arguments, which say how each differs between
//! SIMD lanes, and with or without a mask. Its name spells all that out, so that calls which agree
//! share one form. A helper that would not gain gets none, and runs lane by lane.

use super::analysis::Shape;
use super::cost::Cost;
use super::legality::Analysis;
use super::placeholder::Placeholder;
use super::reshape::reshape;
use super::target::Target;
use super::widen::{Signature, VectorForm, VectorForms};
use super::{callee, interleave, legalise, private, spin_waits, widen};
use crate::ir::{Builder, Linkage, Place, Value};

/// A helper has at most this many forms of one width, and then one that suits every call.
const MOST_FORMS: usize = 3;
/// The most stack that a helper may need for each lane.
const MOST_STACK_BYTES: u64 = 4 << 10;

/// The forms for the calls in the analysed code. Unless `full`, that code always has a mask.
pub fn make(target: &Target, analysis: &Analysis, width: u32, full: bool) -> VectorForms {
    let (divergence, mut forms) = (&analysis.divergence, VectorForms::new());
    for (node, call) in analysis.varying() {
        let Some(helper) = callee::with_vector_form(call) else { continue };
        let signature = Signature {
            shapes: callee::argument_shapes(call, divergence),
            has_mask: !full || divergence.is_under_divergent_control(node),
        };
        forms.extend(find_or_make(target, call, helper, width, signature).map(|it| (call, it)));
    }
    forms
}

fn find_or_make(
    target: &Target,
    call: Value,
    helper: Value,
    width: u32,
    mut signature: Signature,
) -> Option<VectorForm> {
    let (module, family) = (target.module, format!("{}.x{width}.", helper.name()));
    let name = |signature: &Signature| format!("{family}{signature}");
    if module.function(&name(&signature)).is_none()
        && module.functions().iter().filter(|it| it.name().starts_with(&family)).count()
            >= MOST_FORMS
    {
        signature.shapes.fill(Shape::Varying);
        signature.has_mask = true;
    }
    let name = name(&signature);
    let function = module.function(&name).unwrap_or_else(|| {
        // A bare declaration records that the helper runs lane by lane.
        let function = module.add_function(&name, signature.function_type(call, width));
        if private::stack_bytes(target, helper) <= MOST_STACK_BYTES {
            let copy = helper.clone_function();
            define(target, function, copy, width, &signature);
            copy.erase();
        }
        function
    });
    (!function.is_declaration()).then_some(VectorForm { function, signature })
}

/// Gives `function` the vector code of `helper`, unless that is impossible or no faster.
fn define(
    target: &Target,
    function: Value,
    helper: Value,
    width: u32,
    signature: &Signature,
) -> Option<()> {
    helper.forget_scopes();
    copy_struct_arguments(target, helper);
    spin_waits::serialise_retries(target, helper);
    let analyse = || Analysis::of_helper(target, helper, width, &signature.shapes);
    reshape(target, helper, analyse).ok()?;
    interleave::replicate_arrays(target, helper, width);
    target.run(helper, "instsimplify,early-cse");
    let analysis = analyse().ok().filter(|analysis| Cost::of(target, analysis).relative() < 1.0)?;

    let forms = make(target, &analysis, width, !signature.has_mask);
    widen::widen_helper(target, helper, &analysis, width, &forms, function, signature);
    function.set_linkage(Linkage::LLVMInternalLinkage);
    target.adopt(function);
    // In vector code, a call that asks for the lane gives the first.
    for call in function.instructions() {
        if Placeholder::called_by(call) == Some(Placeholder::Lane) {
            call.replace_with(Value::u64(0));
        }
    }
    target.run(function, "mem2reg,adce");
    legalise::finish(target, function);
    Some(())
}

/// Makes `helper` copy its `byval` arguments itself. A call would copy only one lane's.
fn copy_struct_arguments(target: &Target, helper: Value) {
    for (index, parameter) in helper.parameters().into_iter().enumerate() {
        let place = Place::Parameter(index);
        let Some(ty) = helper.type_attribute(place, "byval") else { continue };
        let (builder, align) = (Builder::at_start(helper), target.layout.align(ty));
        let stated = helper.int_attribute(place, "align").unwrap_or(1) as u32;
        let copy = builder.alloca(ty, align.max(stated));
        parameter.replace_uses_with(copy);
        builder.memcpy(copy, parameter, Value::u64(target.layout.size(ty)), align.min(stated));
        helper.remove_attribute(place, "byval");
        target.run(helper, "sroa<modify-cfg>");
    }
}
