//! Finds the exit of a loop in the program's machine code, by a linear scan for its back edge.
//!
//! `sluice check` traps accesses to the pages that hold the host memory of unfinished transfers. A
//! loop that works on other data in those pages traps on every iteration. When the checker stops
//! trapping for that reason, it puts a breakpoint on the loop's exit, to start again from there.
//! The loop is sought in the outermost frame that keeps trapping, since it may call other
//! functions.

use std::cell::{Cell, RefCell};

use libc::{REG_RIP, REG_RSP};
use smallvec::SmallVec;

use super::access::decode;
use crate::call_site::function_around;
use crate::linux::signals::frame::Registers;

/// A frame that has not trapped for this many traps is not the loop's.
const RECENT_TRAPS: u32 = 1000;
/// How many instructions are searched for the jump back.
const LONGEST_LOOP: usize = 4000;
/// How many exits are tried between one OpenCL call and the next.
const MOST_EXITS: usize = 8;

/// Follows where one thread's traps happen.
#[derive(Default)]
pub struct LoopFinder {
    /// The last trap in the outermost frame that keeps trapping.
    outermost: Cell<Trapped>,
    /// The exits that have been given already.
    tried: RefCell<SmallVec<[u64; MOST_EXITS]>>,
}

/// The stack pointer and the instruction of one trap.
#[derive(Clone, Copy, Default)]
struct Trapped {
    stack: u64,
    instruction: u64,
    /// How many came before it.
    number: u32,
}

impl LoopFinder {
    /// Notes a trap. `number` counts from 0 at each OpenCL call.
    pub fn note(&self, registers: &Registers, number: u32) {
        if number == 0 {
            self.outermost.take();
            self.tried.take();
        }
        let [stack, instruction] = [REG_RSP, REG_RIP].map(|at| registers[at as usize] as u64);
        let outermost = self.outermost.get();
        if stack >= outermost.stack || number.abs_diff(outermost.number) > RECENT_TRAPS {
            self.outermost.set(Trapped { stack, instruction, number });
        }
    }

    /// The instruction after the innermost loop around the traps. If the traps come back, that loop
    /// is inside another, whose exit the next call gives.
    pub fn next_exit(&self) -> Option<u64> {
        let (inside, mut tried) = (self.outermost.get().instruction, self.tried.borrow_mut());
        // The start of the function, by the unwind tables, or 0 if they do not have it.
        let function = function_around(inside);
        if function == 0 || tried.len() == MOST_EXITS {
            return None;
        }
        let mut address = inside;
        for _ in 0..LONGEST_LOOP {
            // SAFETY: it is an instruction that has trapped, or a later one of the same function,
            // which has not returned if its loop is still making traps.
            let instruction = unsafe { decode(address) };
            address = instruction.next_ip();
            let is_back_edge = !instruction.is_call_near()
                && (function..=inside).contains(&instruction.near_branch_target());
            if is_back_edge && !tried.contains(&address) {
                tried.push(address);
                return Some(address);
            }
            if function_around(address) != function {
                break;
            }
        }
        None
    }
}
