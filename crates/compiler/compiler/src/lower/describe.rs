//! Describes a kernel and its parameters for the runtime, from the metadata that Clang gives it. It
//! also lays out the *argument block*, the one run of bytes in which compiled code takes all the
//! arguments.

use sluice_abi::image::{Access, ImageType, Shape};
use sluice_abi::launch::ARGUMENT_ALIGN;
use sluice_abi::program::{Argument, ArgumentKind, Kernel};

use crate::ir::{Layout, Place, Type, TypeKind, Value, space};
use crate::{Error, Result, portable};

/// The integer type that a macro substitutes for `queue_t`, in `clang/integer_queue.h`.
const INTEGER_QUEUE: &str = "__sluice_queue_t";
/// The attribute, and its metadata.
const SUB_GROUP_SIZE: &str = "intel_reqd_sub_group_size";

/// Describes the kernel `function`, and lays out its argument block.
pub fn kernel(function: Value, layout: Layout) -> Result<Kernel> {
    let mut arguments = Vec::new();
    let mut end = 0u32;
    for index in 0..function.parameters().len() {
        let (argument, align) = argument(function, index, layout)?;
        let offset = end.next_multiple_of(align.min(ARGUMENT_ALIGN));
        end = offset + argument.size;
        arguments.push(Argument { offset, ..argument });
    }
    Ok(Kernel {
        name: function.name(),
        arguments,
        argument_bytes: end.next_multiple_of(ARGUMENT_ALIGN),
        required_group: group_size(function, "reqd_work_group_size"),
        required_sub_group: sub_group_size(function),
        attributes: attributes(function),
        assembler: portable::assembler_options(function),
        uniform_groups: portable::has_uniform_groups(function),
        ..Kernel::default()
    })
}

/// One parameter with no offset yet, and its alignment.
fn argument(function: Value, index: usize, layout: Layout) -> Result<(Argument, u32)> {
    let text = |kind| function.metadata(kind).map(|node| node.operand(index).as_text());
    let name = text("kernel_arg_name").unwrap_or_default();
    let spelt = |kind| text(kind).unwrap_or_default().replace(INTEGER_QUEUE, "queue_t");
    let (type_name, base_type) = (spelt("kernel_arg_type"), spelt("kernel_arg_base_type"));
    let refuse = |what: &str| {
        let kernel = function.name();
        Err(Error::new(format!("parameter `{name}` of kernel `{kernel}` {what}")))
    };
    let qualifiers = text("kernel_arg_type_qual").unwrap_or_default();
    let access = match text("kernel_arg_access_qual").as_deref() {
        Some("write_only") => Access::Write,
        Some("read_write") => Access::ReadWrite,
        _ => Access::Read,
    };

    let declared = function.parameters()[index].ty();
    let by_value = function.type_attribute(Place::Parameter(index), "byval");
    let address_space = if declared.is_pointer() { Some(declared.address_space()) } else { None };
    let (kind, stored) = match address_space {
        // A pipe has the type name of its packets.
        _ if qualifiers == "pipe" => (ArgumentKind::Pipe(access), declared),
        _ if let Some(image) = image_type(&base_type, access) => {
            (ArgumentKind::Image(image), declared)
        }
        _ if base_type == "sampler_t" => (ArgumentKind::Sampler, declared),
        Some(space::GLOBAL) => (ArgumentKind::Global { may_write: true }, declared),
        Some(space::CONSTANT) => (ArgumentKind::Constant, declared),
        Some(space::LOCAL) => (ArgumentKind::Local, Type::i32()),
        _ if type_name == "queue_t" || base_type == "queue_t" => (ArgumentKind::Queue, declared),
        _ => (ArgumentKind::Value, by_value.unwrap_or(declared)),
    };
    let Ok(size) = u16::try_from(layout.size(stored)) else {
        return refuse("takes 64 KiB or more; pass it in a buffer");
    };
    // A struct may be more aligned than its LLVM type shows.
    let align = if by_value.is_some() { ARGUMENT_ALIGN } else { layout.align(stored) };
    let (size, is_integer) = (size.into(), kind == ArgumentKind::Value && stored.is_int());
    Ok((
        Argument {
            kind,
            offset: 0,
            size,
            is_integer,
            is_stride: false,
            filter: sluice_abi::program::Filter::Never,
            name,
            type_name,
            qualifiers,
        },
        align,
    ))
}

fn image_type(name: &str, access: Access) -> Option<ImageType> {
    let shape = match name {
        "image1d_t" => Shape::Image1d,
        "image1d_array_t" => Shape::Image1dArray,
        "image1d_buffer_t" => Shape::Image1dBuffer,
        "image2d_t" | "image2d_depth_t" => Shape::Image2d,
        "image2d_array_t" | "image2d_array_depth_t" => Shape::Image2dArray,
        "image3d_t" => Shape::Image3d,
        _ => return None,
    };
    Some(ImageType { shape, is_depth: name.ends_with("depth_t"), access })
}

fn group_size(function: Value, attribute: &str) -> Option<[u32; 3]> {
    let node = function.metadata(attribute)?;
    Some(std::array::from_fn(|dim| node.operand(dim).as_uint().unwrap_or(1) as u32))
}

fn sub_group_size(function: Value) -> Option<u32> {
    Some(function.metadata(SUB_GROUP_SIZE)?.operand(0).as_uint()? as u32)
}

/// The text for `CL_KERNEL_ATTRIBUTES`.
fn attributes(function: Value) -> String {
    let sizes = ["reqd_work_group_size", "work_group_size_hint"].into_iter().filter_map(|name| {
        group_size(function, name).map(|[x, y, z]| format!("{name}({x},{y},{z})"))
    });
    let vector = function.metadata("vec_type_hint").map(|node| {
        let is_signed = !node.operand(1).is_zero();
        format!("vec_type_hint({})", type_name(node.operand(0).ty(), is_signed))
    });
    let sub_group = sub_group_size(function).map(|size| format!("{SUB_GROUP_SIZE}({size})"));
    sizes.chain(vector).chain(sub_group).collect::<Vec<_>>().join(" ")
}

fn type_name(ty: Type, is_signed: bool) -> String {
    match ty.kind() {
        TypeKind::LLVMVectorTypeKind => {
            format!("{}{}", type_name(ty.element(), is_signed), ty.lanes())
        }
        TypeKind::LLVMIntegerTypeKind => {
            let name = match ty.bits() {
                8 => "char",
                16 => "short",
                32 => "int",
                _ => "long",
            };
            format!("{}{name}", if is_signed { "" } else { "u" })
        }
        // LLVM spells `half`, `float` and `double` as OpenCL does.
        _ => format!("{ty:?}"),
    }
}
