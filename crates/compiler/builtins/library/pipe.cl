// Pipes, as one work-item uses them. Clang turns each built-in into a call of one of these, and
// adds the size and alignment of the packet's type.
//
// A pipe is a lock-free ring buffer. At either *end*, the readers' or the writers', a work-item
// reserves places, copies packets, and commits. `pipe.h` has that protocol.
//
// `Pipe` points to a pipe's header, which the packets follow. A reservation has its first place in
// its low 32 bits and its number of packets in the rest, or is `REFUSED`. `RESERVE_ID` and
// `RESERVATION` convert one to and from a `reserve_id_t`. `available` is how many packets an end
// could reserve. Clang's `_2` and `_4` are the forms of `read_pipe` and `write_pipe` with that many
// arguments.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function.

#include "pipe.h"

#define COPY_AS(T)                                                                                 \
  do {                                                                                             \
    typedef T __attribute__((may_alias)) Piece;                                                    \
    for (uint at = 0; at < size / sizeof(T); at++)                                                 \
      ((Piece *)to)[at] = ((const Piece *)from)[at];                                               \
  } while (0)

// A GPU would make a copy of unknown alignment one byte at a time.
HELPER void copy_packet(void *to, const void *from, uint size, uint align) {
  if (align >= 16)
    COPY_AS(uint4);
  else if (align == 8)
    COPY_AS(ulong);
  else if (align == 4)
    COPY_AS(uint);
  else
    __builtin_memcpy(to, from, size);
}

HELPER int transfer(Pipe ring, End end, ulong reservation, uint index, void *packet, uint size,
                    uint align) {
  if (index >= packets_in(reservation))
    return -1;
  ulong place = (ulong)(uint)reservation + index;
  place -= place >= ring->capacity ? ring->capacity : 0;
  void *slot = (global char *)ring + SLUICE_PIPE_HEADER_BYTES + place * size;
  if (end == END_write)
    copy_packet(slot, packet, size, align);
  else
    copy_packet(packet, slot, size, align);
  return 0;
}

#define ONE_END(end)                                                                               \
  reserve_id_t __reserve_##end##_pipe(Pipe ring, uint count, uint size, uint align) {              \
    return RESERVE_ID(reserve(ring, END_##end, count, size));                                      \
  }                                                                                                \
  void __commit_##end##_pipe(Pipe ring, reserve_id_t id, uint size, uint align) {                  \
    commit(ring, END_##end, RESERVATION(id));                                                      \
  }                                                                                                \
  int __##end##_pipe_4(Pipe ring, reserve_id_t id, uint index, void *packet, uint size,            \
                       uint align) {                                                               \
    return transfer(ring, END_##end, RESERVATION(id), index, packet, size, align);                 \
  }                                                                                                \
  int __##end##_pipe_2(Pipe ring, void *packet, uint size, uint align) {                           \
    ulong reservation = reserve(ring, END_##end, 1, size);                                         \
    int status = transfer(ring, END_##end, reservation, 0, packet, size, align);                   \
    commit(ring, END_##end, reservation);                                                          \
    return status;                                                                                 \
  }

ONE_END(read)
ONE_END(write)

BUILTIN bool is_valid_reserve_id(reserve_id_t id) { return RESERVATION(id) != REFUSED; }

uint __get_pipe_num_packets_ro(Pipe ring, uint size, uint align) {
  return available(ring, END_read);
}

uint __get_pipe_num_packets_wo(Pipe ring, uint size, uint align) {
  return ring->capacity - available(ring, END_write);
}

uint __get_pipe_max_packets_ro(Pipe ring, uint size, uint align) { return ring->capacity; }
uint __get_pipe_max_packets_wo(Pipe ring, uint size, uint align) { return ring->capacity; }
