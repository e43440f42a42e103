//! Options, binaries, the cache and the compiler process, with a stand-in for the compiler.

mod binary;
mod build_lock;
mod cache;
mod options;
mod process;
mod space;
mod stand_in;
mod variants;
