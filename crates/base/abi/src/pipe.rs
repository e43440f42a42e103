//! The layout of a pipe, a lock-free ring buffer: a [`Pipe`], then the packets from
//! [`PIPE_HEADER_BYTES`] on.
//!
//! The host fills in the sizes, and zeroes the rest. A writer or reader reserves packets, copies
//! them, and commits them, which it records by raising the counters at its end. `library/pipe.h` in
//! `sluice-builtins` implements that.
//!
//! `c_layout!` declares constants and `repr(C)` structs both in Rust and for device code in OpenCL
//! C.

c_layout! {
    constants {
        /// Where the packets start. It suits the alignment of every type.
        pub const PIPE_HEADER_BYTES: u32 = 128;
    }

    /// The writers' or the readers' end of a pipe. Each count is of packets since the pipe was
    /// made.
    pub struct PipeEnd {
        /// The packets that are reserved, and for a moment also those of requests that will be
        /// refused.
        pub asked: u64,
        /// The packets that are reserved, which have their places in the ring in this order.
        pub reserved: u64,
        /// The packets that are committed, in any order.
        pub committed: u64,
        /// The length of a prefix of packets that are all committed. The other end may reserve up
        /// to here.
        pub published: u64,
    }

    /// The start of a pipe, whose address is a `pipe` argument.
    pub struct Pipe {
        /// The size of a packet.
        pub packet_bytes: u32,
        /// How many packets it holds.
        pub capacity: u32,
        /// Where packets go in.
        pub writers: PipeEnd,
        /// Where they come out.
        pub readers: PipeEnd,
    }
}

const _: () = assert!(size_of::<Pipe>() <= PIPE_HEADER_BYTES as usize);
