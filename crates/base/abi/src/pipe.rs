//! A pipe in memory: a [`Pipe`], then a ring of packets from [`PIPE_HEADER_BYTES`] on.
//!
//! The host fills in the sizes, and zeroes the rest. `library/pipe.h` in `sluice-builtins` says how
//! kernels use it.

c_layout! {
    constants {
        /// Where the packets start. It suits the alignment of every type.
        pub const PIPE_HEADER_BYTES: u32 = 128;
    }

    /// The writers' or the readers' end of a pipe. Each count is of packets since the pipe was
    /// made.
    pub struct PipeEnd {
        /// Those reserved, and for a moment those of requests that will be refused.
        pub asked: u64,
        /// Those reserved, which have their places in the ring in this order.
        pub reserved: u64,
        /// Those committed, in any order.
        pub committed: u64,
        /// So many, from the first, are known to be committed. The other end may go this far.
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
