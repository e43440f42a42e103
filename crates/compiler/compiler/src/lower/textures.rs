//! Lowers the library's reads of texture objects to NVVM's intrinsics, which OpenCL C cannot name.

use crate::ir::{Builder, Module, Place, Value};

/// Each function that the library declares, and the geometry in its intrinsic's name.
const READS: [(&str, &str); 3] = [
    ("__sluice_texture_2d", "2d"),
    ("__sluice_texture_3d", "3d"),
    ("__sluice_texture_layer", "2d.array"),
];

/// Replaces every such read in `module`.
pub fn lower(module: &Module) {
    for (name, geometry) in READS {
        let Some(function) = module.function(name) else { continue };
        let intrinsic = format!("llvm.nvvm.tex.unified.{geometry}.v4f32.f32");
        for call in function.calls() {
            let builder = Builder::before(call);
            let channels = builder.intrinsic(&intrinsic, &[], &call.arguments());
            // No kernel writes an image that it samples, so LLVM may move and share the reads.
            for attribute in ["memory", "nounwind", "willreturn"] {
                channels.add_attribute(Place::Function, attribute);
            }
            let add = |colour, index| {
                let channel = builder.extract_value(channels, index);
                builder.insert_element(colour, channel, Value::u32(index))
            };
            call.replace_with((0..4).fold(call.ty().poison(), add));
        }
        function.erase();
    }
}

/// Whether `instruction` reads a texture.
pub fn is_read(instruction: Value) -> bool {
    instruction.called_intrinsic().is_some_and(|name| name.starts_with("llvm.nvvm.tex."))
}
