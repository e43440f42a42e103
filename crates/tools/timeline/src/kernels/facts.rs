//! Puts into words the *facts* that a kernel's code assumes of its launches.

use sluice_abi::facts::{Geometry, KnownArgument};
use sluice_abi::observe::LoadedCode;
use sluice_abi::program::{Argument, ArgumentKind};

/// The values of `cl_channel_order` from `CL_R`, and of `cl_channel_type` from `CL_SNORM_INT8`.
const ORDERS: &str = "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH \
                      DEPTH_STENCIL sRGB sRGBx sRGBA sBGRA ABGR";
const TYPES: &str = "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 \
                     UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 \
                     UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT UNORM_INT24 UNORM_INT_101010_2";
/// The low bytes of the first of each, which is all that an image's format holds.
const FIRST_ORDER: u8 = 0xB0;
const FIRST_TYPE: u8 = 0xD0;

/// A phrase that may follow "for", such as ``groups of 64×1×1, no offset, `n` = 3``.
pub fn describe(code: &LoadedCode) -> String {
    let Some(variant) = &code.variant else { return "any launch, with its whole program".into() };
    let mut phrases = of_geometry(&variant.facts.geometry);
    for &KnownArgument { index, value } in &variant.facts.arguments {
        phrases.extend(code.arguments.get(index as usize).map(|it| of_argument(it, value)));
    }
    if phrases.is_empty() { "any launch".into() } else { phrases.join(", ") }
}

fn of_geometry(geometry: &Geometry) -> Vec<String> {
    let size = |sides: [u32; 3]| {
        sides.map(|side| if side == 0 { "any".into() } else { side.to_string() }).join("×")
    };
    let mut phrases = Vec::new();
    if geometry.sides != [0; 3] {
        phrases.push(format!("a range of {}", size(geometry.sides)));
    }
    match geometry.group {
        Some(group) => phrases.push(format!("groups of {}", size(group))),
        // A known group says as much.
        None => {
            let whole = (0..3).filter(|&dimension| geometry.whole_vectors[dimension]);
            phrases
                .extend(whole.map(|dimension| format!("whole vectors in dimension {dimension}")));
        }
    }
    let flags = [
        (geometry.has_many_items, "many items"),
        (geometry.has_no_offset, "no offset"),
        (geometry.has_short_ids, "32-bit ids"),
    ];
    phrases.extend(flags.into_iter().filter(|&(holds, _)| holds).map(|(_, text)| text.into()));
    phrases
}

fn of_argument(Argument { kind, name, size, type_name, .. }: &Argument, value: u64) -> String {
    match kind {
        ArgumentKind::Image(_) => {
            let [_, _, order, channel_type] = (value as u32).to_le_bytes();
            let order = constant(ORDERS, order.wrapping_sub(FIRST_ORDER));
            format!(
                "`{name}` is {order} {}",
                constant(TYPES, channel_type.wrapping_sub(FIRST_TYPE))
            )
        }
        ArgumentKind::Sampler => format!("`{name}` = {value:#x}"),
        ArgumentKind::Local => format!("`{name}` at offset {value}"),
        _ if type_name.starts_with('u') => format!("`{name}` = {value}"),
        _ => {
            let spare_bits = u64::BITS - 8 * size.clamp(&1, &8);
            format!("`{name}` = {}", (value << spare_bits).cast_signed() >> spare_bits)
        }
    }
}

fn constant(names: &str, index: u8) -> &str {
    names.split(' ').nth(index.into()).unwrap_or("unknown")
}
