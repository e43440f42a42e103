//! What the runtime, the compiler and device code must agree on.
//!
//! Nothing here is stored by users except inside native code, which is rebuilt whenever the
//! compiler changes. So these layouts may change freely between releases.

#[macro_use]
mod c_layout;

pub mod checks;
pub mod compile;
pub mod cpu;
pub mod early_exit;
pub mod facts;
pub mod footprint;
pub mod gpu;
pub mod grid;
pub mod image;
pub mod item_checks;
pub mod language;
pub mod launch;
pub mod nested;
pub mod observe;
pub mod pipe;
pub mod place;
pub mod print;
pub mod program;
pub mod report;

/// C declarations of every layout and constant that device code shares with the host.
pub fn c_header() -> String {
    [
        launch::c_declarations(),
        nested::c_declarations(),
        pipe::c_declarations(),
        print::c_declarations(),
        gpu::c_declarations(),
        image::c_declarations(),
    ]
    .concat()
}
