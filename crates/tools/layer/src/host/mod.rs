//! The program's process, code and memory, as Linux shows them.

pub mod alarms;
pub mod dispatch;
pub mod locals;
pub mod modules;
pub mod pages;
pub mod process;
mod python;
pub mod signals;
pub mod site;
pub mod usage;
