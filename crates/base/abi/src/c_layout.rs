//! The `c_layout!` macro, which declares constants and `repr(C)` structs once, and generates their
//! declarations in OpenCL C, so that host and device code cannot disagree.

/// A type that OpenCL C can spell, with the same size and alignment.
pub(crate) trait CType {
    /// The C declaration of `name` as one of these.
    fn declare(name: &str) -> String;
}

/// A field's name in OpenCL C, where `kernel` is a keyword.
pub(crate) fn c_name(field: &str) -> &str {
    if field == "kernel" { "kernel_index" } else { field }
}

macro_rules! c_type {
    ($($rust:ty => $c:expr),*) => {$(
        impl $crate::c_layout::CType for $rust {
            fn declare(name: &str) -> String {
                format!("{} {name}", $c)
            }
        }
    )*};
}
c_type!(i32 => "int", u32 => "uint", u64 => "ulong");

impl<T: CType, const N: usize> CType for [T; N] {
    fn declare(name: &str) -> String {
        T::declare(&format!("{name}[{N}]"))
    }
}

/// Defines constants, then `repr(C)` structs, and `c_declarations`, which spells them in OpenCL C
/// as `SLUICE_NAME` and `SluiceName`. Each struct's size is asserted there.
macro_rules! c_layout {
    (
        constants { $($(#[$const_doc:meta])* pub const $constant:ident: $const_type:ty = $value:expr;)* }
        $($(#[$doc:meta])* pub struct $name:ident {
            $($(#[$field_doc:meta])* pub $field:ident: $type:ty,)*
        })*
    ) => {
        $($(#[$const_doc])* pub const $constant: $const_type = $value;)*
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }
            c_type!($name => concat!("Sluice", stringify!($name)));
        )*

        pub(crate) fn c_declarations() -> String {
            let mut text = String::new();
            $(
                let cast = <$const_type as $crate::c_layout::CType>::declare("");
                text += &format!("#define SLUICE_{} (({cast}){:#x})\n", stringify!($constant), $constant);
            )*
            $(
                let name = concat!("Sluice", stringify!($name));
                text += "typedef struct {\n";
                $(text += &format!("  {};\n", <$type as $crate::c_layout::CType>::declare($crate::c_layout::c_name(stringify!($field))));)*
                text += &format!("}} {name};\n_Static_assert(sizeof({name}) == {}, \"\");\n", size_of::<$name>());
            )*
            text
        }
    };
}
