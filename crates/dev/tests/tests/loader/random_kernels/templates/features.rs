//! Templates of random kernels for particular features of the language. Each kernel uses only a few
//! features (swarm testing), so that it is quick to build and has several uses of each.
//!
//! `$` and a letter is a nonterminal, such as `$E` for an expression, `$C` for a condition, `$V`
//! for a variable and `$S` for statements; the parent module lists them all. The names in capitals
//! are macros of `prelude.cl`.

/// Statements that use one feature, grouped by who must reach them together: a work-item alone, a
/// whole sub-group, or a whole work-group.
pub struct Feature {
    pub item: &'static [&'static str],
    pub sub_group: &'static [&'static str],
    pub group: &'static [&'static str],
}

pub const FEATURES: [&Feature; 17] = [
    &ATOMICS,
    &ACROSS_BARRIERS,
    &SUB_GROUPS,
    &WORK_GROUPS,
    &SET_BY_SOME,
    &CONVERSIONS,
    &PUNNING,
    &ALIGNMENT,
    &ALIASES,
    &IMAGES,
    &VECTORS,
    &STRIDES,
    &RACES,
    &HELPERS,
    &LONG_LOOPS,
    &CHAINS,
    &PATTERNS,
];

const NONE: Feature = Feature { item: &[], sub_group: &[], group: &[] };

/// Atomics whose results are used, in ways that come out the same in any order.
const ATOMICS: Feature = Feature {
    item: &[
        "{ uint ticket = TICKETS(1); $V += $E; REDEEM(ticket) }",
        "{ uint n = $E % 3, ticket = TICKETS(n); for (; n; n--, ticket++) REDEEM(ticket) }",
        "{ uint ticket = atomic_fetch_add((global atomic_uint *)tally + 13, 1u); REDEEM(ticket) }",
        "{ uint bit = 1u << $E; if (!(atomic_or(tally + 14, bit) & bit)) atomic_add(tally + 15, bit); }",
        "{ ulong old = atom_add((global ulong *)tally + 8, 0x100000001ul); atomic_add(tally + 18, fold(old)); }",
        "{ uint old = atomic_xchg(&NEXT(1), $E); $V += old + 3u * atomic_min((global int *)&NEXT(1), (int)$E); }",
    ],
    group: &[
        "{ CLEAR uint slot = atomic_inc(&count); SYNC tile[slot] = 7 * slot + count; SYNC $V += tile[ME]; SYNC }",
        "{ CLEAR uint own = $E, slot = -atomic_dec(&count); SYNC $S tile[slot] = own; SYNC if (ME < 2) for (uint n = 0; n < ITEMS; n++) $V += tile[n]; SYNC }",
        "{ CLEAR uint slot = 999; if $C slot = atomic_add(&count, 1); SYNC if (slot < 999) tile[slot] = slot + 1; SYNC if (ME < count) $V += tile[ME]; SYNC }",
        "{ CLEAR uint slot = atomic_fetch_add_explicit((local atomic_uint *)&count, 2u, memory_order_relaxed, memory_scope_work_group); SYNC spare[slot / 2] = slot; SYNC $V += spare[ME]; SYNC }",
        "{ CLEAR uint old = atomic_xchg(&count, $E); SYNC atomic_add(&count, old); SYNC $V += count; SYNC }",
        "{ CLEAR int is_first = !atomic_cmpxchg(&count, 0, 1); SYNC if (is_first) atomic_inc(tally + 19); }",
        "{ CLEAR uint own = ME + 1, old = atomic_max(&count, own); SYNC if (old < own) atomic_add(tally + 19, own - old); SYNC }",
        "{ CLEAR uint seen = 0, old; if (ME % 4 == 0) while ((old = atomic_cmpxchg(&count, seen, seen + 1)) != seen) seen = old; SYNC if (ME % 4 == 0) tile[seen] = seen + 5; SYNC $V += tile[ME % count]; SYNC }",
        "{ if (ME == 0) wide = 1ul << 32; SYNC ulong old = atom_add(&wide, 1ul); SYNC tile[(uint)old] = fold(old); SYNC $V += tile[ME]; SYNC }",
        "{ for (uint n = ME; n < 8; n += ITEMS) bins[n] = 0; SYNC uint bin = $E & 7, slot = atomic_inc(bins + bin); SYNC for (uint n = 0; n < bin; n++) slot += bins[n]; tile[slot] = bin; SYNC $V += tile[ME]; SYNC }",
        "{ CLEAR uint slot = atomic_inc(&count); SYNC if (ME == 0) count = TICKETS(count); SYNC REDEEM(count + slot) SYNC }",
        "{ uint ticket = TICKETS(1); $B REDEEM(ticket) }",
    ],
    ..NONE
};

/// Values of each kind that live across a barrier, after which what they were made from changes.
const ACROSS_BARRIERS: Feature = Feature {
    group: &[
        "{ tile[ME] = $E; SYNC uint old = tile[$U % ITEMS]; SYNC tile[ME] = $E; SYNC $V += old - 3 * tile[0]; SYNC }",
        "{ CLEAR uint old = 0; if (ME == $U % ITEMS) { old = count; count = old + $E; } SYNC $V += old + 3 * count; SYNC }",
        "HARMLESS_RACE { CLEAR uint writer = $U % ITEMS, old = count; if (ME == writer) count = old + $E; SYNC if (ME == writer) $V += old + 3 * count; SYNC }",
        "{ uint old = NEXT(0); NEXT(0) = $E; $B $V += old; }",
        "{ SYNC_ALL uint old = out[MIRRORED]; SYNC_ALL NEXT(0) += $E; SYNC_ALL $V += out[MIRRORED] - 3 * old; SYNC_ALL }",
        "{ SYNC_ALL uint old = out[id - COLUMN]; SYNC_ALL NEXT(0) = $E; SYNC_ALL $V += old; }",
        "{ int holds = $C; uchar byte = $E; $B if (holds) $V += byte; }",
        "{ double real = $E * 0.25; float2 pair = (float2)($E & 99, $U & 99); $B $V += (uint)real + (uint)(pair.x * pair.y); }",
        "{ uint *own = $C ? words + ($E & 7) : others; global const uint *far = in + $L; $B *own += *far; }",
        "{ local uint *own = $C ? tile + ME : spare + ME; *own = $E; SYNC $S SYNC $V += *own; SYNC }",
        "{ Record kept = records[$E % 3]; $B $V += kept.low + kept.high; }",
        "{ uint same = $U; for (uint $I = 0; $I < u1; $I++) { SYNC if $C same += $I; } $V += same; }",
        "{ uint same = $U, turns = 0; while (turns < $E % 4) turns++, same += 3; SYNC $V += same; }",
    ],
    ..NONE
};

const SUB_GROUPS: Feature = Feature {
    item: &["$V += LANE + 3 * LANES + 5 * get_sub_group_id() + 7 * get_num_sub_groups();"],
    sub_group: &[
        "$V += FOLD(sub_group_$R_$O($N));",
        "$V += sub_group_$R_$O((uchar)$E) + sub_group_reduce_max((short)$E);",
        "$V += FOLD(sub_group_broadcast($N, $U % LANES));",
        "$V += FOLD(sub_group_shuffle($N, $E % LANES));",
        "$V += !sub_group_any $C + 2 * !sub_group_all $C;",
        "{ uint mask = $U % MOST_LANES, got = sub_group_shuffle_xor($E, mask); if ((LANE ^ mask) < LANES) $V += got; }",
        "{ uint by = $K % MOST_LANES, got = sub_group_shuffle_up($E, by); if (LANE >= by) $V += got; }",
        "{ uint by = $U % MOST_LANES, got = sub_group_shuffle_down($E, by); if (LANE + by < LANES) $V += got; }",
        "{ uint got = sub_group_rotate($E, (int)($U % 9) - 4); if (LANES == MOST_LANES) $V += got; }",
        "{ tile[NUMBER] = $E; SYNC_LANES $V += tile[NUMBER - LANE + $E % LANES]; SYNC_LANES }",
        "$V += sub_group_ballot $C.x;",
        "if (MOST_LANES >= 4) $V += sub_group_clustered_reduce_$O($E, 4);",
        "DIVERGENT { uint own = $E; int takes = $C; SYNC_LANES if (takes) $V += sub_group_non_uniform_$R_$O(own); SYNC_LANES }",
        "DIVERGENT { uint own = $E; int takes = $C; SYNC_LANES if (takes) $V += sub_group_non_uniform_$R_xor(own) + sub_group_broadcast_first(own) + 3 * !sub_group_elect(); SYNC_LANES }",
        "DIVERGENT if ((get_sub_group_id() + $U) & 1) { $G } else { $S }",
        "DIVERGENT for (uint $I = 0; $I < (get_sub_group_id() + $U) % 3; $I++) { $G }",
        "DIVERGENT for (uint $I = $E % 4; sub_group_any($I != 0); $I -= $I != 0) { $G }",
    ],
    ..NONE
};

const WORK_GROUPS: Feature = Feature {
    group: &[
        "$V += FOLD(work_group_$R_$O($N));",
        "$V += work_group_$R_add($E); $V += work_group_$R_$O($U);",
        "{ uint from = $U % ITEMS; $V += FOLD(BROADCAST($N, from)); }",
        "$V += !work_group_any $C + 2 * !work_group_all $C;",
        "if (work_group_any($E % 64 == 0)) { $B }",
        "for (uint $I = $E % 4; work_group_any($I != 0); $I -= $I != 0) { $B }",
        "{ int keeps = $C; uint slot = work_group_scan_exclusive_add(keeps); tile[ME] = 0; SYNC if (keeps) tile[slot] = $E; SYNC $V += tile[ME]; SYNC }",
    ],
    ..NONE
};

/// A variable that only some items set, and that the others pass on without looking at it.
const SET_BY_SOME: Feature = Feature {
    item: &[
        "{ uint own; int sets = $C; if (sets) own = NEXT(0)++; own = pass(own); $V += $E; if (sets) $V += own; }",
        "{ uint2 pair; pair.x = $E; if (u1 > 9) pair.y = NEXT(1)++; uint2 copy = pair.yx; $V += copy.y; }",
        "{ int sets = $C; uint ticket = reserve(tally, sets, 1); if (sets) REDEEM(ticket) }",
    ],
    sub_group: &[
        "{ uint first; if (LANE == 0) first = TICKETS(LANES); first = sub_group_broadcast(first, 0); REDEEM(first + LANE) }",
        "{ uint from = $U % LANES, first = from_lane(reserve(tally, LANE == from, LANES), from); REDEEM(first + LANE) }",
        "{ uint own; if (LANE % 2 == 0) own = NEXT(0)++; $V += sub_group_shuffle(own, LANE & ~1u); }",
        "{ ulong own; if (LANE == 0) own = LONG += $E; $V += fold(sub_group_shuffle(own, 0)); }",
    ],
    group: &[
        "{ uint first; if (NUMBER == 0) first = TICKETS(ITEMS); first = BROADCAST(first, 0); REDEEM(first + ME) }",
        "{ uint from = $U % ITEMS, first; reserve_into(&first, tally, NUMBER == from, ITEMS); first = BROADCAST(pass(first), from); REDEEM(first + ME) }",
        "{ float own; if (NUMBER == ITEMS - 1) own = ++NEXT(1) & 255; SYNC $V += (uint)BROADCAST(own, ITEMS - 1); }",
        "{ uint own; if (ME == 0) own = NEXT(0)++; tile[ME] = own; SYNC $V += tile[0]; SYNC }",
    ],
};

/// A conversion that is out of range may give any one value, on which nothing here depends.
const CONVERSIONS: Feature = Feature {
    item: &[
        "$V += in[8192 + ($X($F) & 255)];",
        "{ uint marks[8] = {0}; marks[cell($F)] = $E; for (uint n = 0; n < 8; n++) $V += marks[n]; }",
        "{ long some = $X($F); if (some > 3) NEXT(0) += 5; if (some <= 3) atomic_add(&NEXT(0), 5); }",
        "{ uint some = $X($F); NEXT(1) = some; $V += out[total + id + ZERO] - some; NEXT(1) = $V; }",
        "{ uint turns = $X($F) & 3; v1 -= turns; while (turns--) v1++; }",
        "{ int4 some = convert_int4((float4)($F, 1, $F, $E & 255)); q.xy += as_uint2(some.yw); $V += in[8192 + (some.x & 255)]; }",
        "$V += convert_int_sat($F) ^ convert_uchar_sat($F);",
    ],
    ..NONE
};

/// Memory that is written as one type and read as another.
const PUNNING: Feature = Feature {
    item: &[
        "NEXT(0) = $E; ((global float *)out)[id + ZERO] = $E & 1023; $V += NEXT(0);",
        "{ uint old = NEXT(1); set_real((global float *)&NEXT(1) + ZERO, $E); $V += NEXT(1) - old; }",
        "NEXT(2) = $V; ((global ushort *)&NEXT(2))[$E & 1] = $E; $V += NEXT(2);",
        "LONG = $E; ((global uint *)&LONG)[$E & 1] += 5; $V += fold(LONG);",
        "((float *)words)[$E & 7] = $E & 1023; $V += words[$E & 7];",
        "for (uint n = 0; n < u1; n++) { others[$U & 3] += 3; $V += ((ushort *)others)[$E & 7]; }",
        "{ Pun pun; pun.real = $E & 1023; pun.halves[$E & 1] += 1; $V += pun.word; }",
        "{ float real = $E & 1023; $V += *(uint *)&real; }",
    ],
    group: &[
        "((local float *)tile)[ME] = $E & 1023; SYNC $V += tile[ITEMS - 1 - ME]; SYNC",
        "tile[ME] = $E; ((local short *)tile)[2 * ME + ($E & 1)] = 7; $V += tile[ME]; SYNC",
    ],
    ..NONE
};

/// Variables with an alignment attribute. Each address passes through a `volatile` variable, or the
/// compiler would assume that it is aligned and fold the test away.
const ALIGNMENT: Feature = Feature {
    item: &[
        "{ uint own[4] ALIGNED = {1, 2, 3, $E}; volatile size_t at = (size_t)own; own[$E & 3]++; $V += at % ALIGN + own[$E & 3]; }",
        "{ uchar byte ALIGNED = $E; volatile size_t at = (size_t)&byte; $V += at % ALIGN + byte; }",
        "{ volatile size_t at = (size_t)TABLE; $V += at % 512 + TABLE[$E & 3]; }",
    ],
    group: &[
        "{ volatile size_t at = (size_t)boxed; if (ME == 0) boxed[1] = $E; SYNC $V += at % ALIGN + boxed[1]; SYNC }",
        "{ uint own[2] ALIGNED = {$E, 5}; volatile size_t at = (size_t)own; $B $V += at % ALIGN + own[$E & 1]; }",
    ],
    ..NONE
};

/// `alias` may be the same buffer as `out`, or the one of which that is a sub-buffer.
const ALIASES: Feature = Feature {
    item: &[
        "{ uint old = ALIAS(2); NEXT(2) = $E; $V += ALIAS(2) - 3 * old; }",
        "NEXT(0) = $E; ALIAS(0) += $E; $V += NEXT(0);",
        "for (uint n = $U % 5; n; n--) NEXT(1) += ALIAS(1) + n;",
        "ROW[0] = $V; $V += alias[shift + 17 * total + 8 * place]; ROW[1] = $V;",
        "{ global const uint *row = alias + shift + 17 * total + 8 * place; uint first = row[0]; ROW[1] = $E; $V += first + 3 * row[1]; }",
        "*($C ? &ALIAS(0) : &NEXT(1)) += $E;",
    ],
    group: &["SYNC_ALL NEXT(0) = $E; SYNC_ALL $V += alias[shift + MIRRORED]; SYNC_ALL"],
    ..NONE
};

/// The picture is at least 8 by 8.
const IMAGES: Feature = Feature {
    item: &[
        "q += read_imageui(picture, EDGE, (int2)(x - (int)$K, y - 1));",
        "q ^= read_imageui(picture, BORDER, (int2)((int)($E % 40) - 5, (int)($E % 20) - 5));",
        "$V += read_imageui(picture, (int2)($E % get_image_width(picture), $U & 7)).x + get_image_height(picture);",
        "PAINT(q >> $E)",
        "q += read_imageui(canvas, (int2)(x, y)); PAINT((uint4)($E, $V & 255, 1, $L))",
    ],
    ..NONE
};

/// Vectors of three, whose padding a store may change, and vectors as wide as a register.
const VECTORS: Feature = Feature {
    item: &[
        "{ float3 p = convert_float3(vload3($L, in) & 255); vstore3(p * p.zxy + vload3(id, PACKED) * 0.5f, id, PACKED); }",
        "{ float3 p = convert_float3(((global const uint3 *)in)[$E & 1023] & 63); PADDED = PADDED.yzx * 0.25f - p; LATER(52)[4 * id + 3] = 0; }",
        "{ float3 p = (float3)($E & 15, $U & 15, 2); for (uint n = $E % 3; n; n--) p = p.yzx * 1.5f + p; $V += fold3(convert_uint3(p)); }",
        "{ uchar3 pixel = vload3(place, bytes); vstore3(pixel.zyx + vload3(place, PIXELS), place, PIXELS); }",
        "{ uint3 sum = 0; for (int n = 0; n < 3; n++) sum += convert_uint3(vload3(id + n, bytes)); vstore3(convert_uchar3_sat(sum / 2), id, PIXELS); }",
        "{ uchar3 pixel = ((global const uchar3 *)in)[$L]; PADDED_PIXEL = $C ? pixel : PADDED_PIXEL ^ pixel.yzx; ((global uchar *)LATER(57))[4 * place + 3] = 0; }",
        "OCTET = OCTET.s70123456 * 3 + ((global const uint8 *)in)[place];",
        "{ uint8 o = vload8($L, in); for (uint n = 0; n < $U % 4; n++) o = rotate(o, o.s13572460) + (o >> 3 ^ $E); $V += fold8(o); }",
        "{ uint8 o = (uint8)(q, q.wzyx + $E); if $C o.s1357 = o.s0246 * 5; OCTET += select(o, ~o, o > $E); }",
        "{ float8 p = convert_float8(vload8($E & 1023, bytes)); OCTET ^= as_uint8(p * p.s76543210 - 0.5f); }",
        "{ float4 p = convert_float4(((global const uchar4 *)in)[$L]); QUAD = as_uint4(p * 0.25f + p.wxyz); }",
        "DOUBLES = DOUBLES.yx * 0.5 + convert_double2(vload2($L, in));",
    ],
    group: &[
        "{ uint8 kept = vload8(id, in) + $E; $B OCTET += kept; }",
        "{ float3 kept = convert_float3(vload3($L, bytes)); $B vstore3(kept.zxy, id, PACKED); }",
        "{ vstore3(vload3(id, bytes), ME, (local uchar *)tile); SYNC $V += fold3(convert_uint3(vload3(ITEMS - 1 - ME, (local uchar *)tile))); SYNC }",
    ],
    ..NONE
};

/// Neighbouring work-items whose data lie a few elements apart, or a whole row.
const STRIDES: Feature = Feature {
    item: &[
        "INTERLEAVED(0) += in[2 * id + 1]; INTERLEAVED(1) ^= in[2 * id] + $E;",
        "INTERLEAVED($U & 1) = INTERLEAVED(1) + $E;",
        "STRIDED += in[(u1 + 2) * $L] + $E;",
        "TRANSPOSED += in[x * get_global_size(ACROSS) + y] ^ $E;",
        "$V += in[4 * id] + 3 * in[4 * id + 3] + 5 * in[5 * place + 1] + 7 * in[8 * x + 6] + in[16 * id + 9];",
        "for (uint n = 0; n < 3; n++) PIXELS[3 * id + n] += bytes[3 * id + 2 - n] + bytes[3 * id + 3 + n];",
        "SHORTS[2 * place + 1] += ((global const ushort *)in)[3 * place + 2] + bytes[2 * id] + bytes[6 * id + 5];",
        "$V += in[id / 2] + 3 * in[id / 3 * 4 + id % 3] + 5 * in[id % (u1 + 1) * 99 + id / (u1 + 1)];",
    ],
    group: &[
        "tile[ME] = $E; SYNC $V += tile[COLUMN * (uint)get_local_size(ACROSS) + (uint)get_local_id(ACROSS)]; SYNC",
        "tile[ME] = $E; for (uint n = 1; n < ITEMS; n *= 2) { SYNC if (2 * n * ME + n < ITEMS) tile[2 * n * ME] += tile[2 * n * ME + n]; } SYNC $V += tile[0]; SYNC",
        "tile[ME] = $E; SYNC if (2 * ME + 1 < ITEMS) $V += tile[2 * ME] - 3 * tile[2 * ME + 1]; SYNC",
    ],
    ..NONE
};

/// Loops that retry an atomic, or wait for a lock. The reference runs a group in lockstep, so a
/// lock is given back inside its loop.
const RACES: Feature = Feature {
    item: &[
        "{ uint by = $E; UPDATE(tally + 30, old + by) }",
        "{ uint by = $E, which = $E & 1; UPDATE(tally + 30 + which, old + by) }",
        "{ uint own = $E; UPDATE(&NEXT(1), old * 3 + own) $V += old; }",
        "{ UPDATE(tally + 13, old + 1) REDEEM(old) }",
        "for (uint by = $E % 3; by;) if (!atomic_xchg(tally + 28, 1)) { atomic_xchg(tally + 29, atomic_or(tally + 29, 0) + by--); atomic_xchg(tally + 28, 0); }",
        "{ atomic_xchg(&NEXT(2), $E % 4); while (atomic_dec((global int *)&NEXT(2)) > 0) $V += $E; }",
    ],
    group: &[
        "{ CLEAR uint by = $E & 255; if $C { UPDATE(&count, as_uint(as_float(old) + by)) } SYNC $V += count; SYNC }",
        "{ CLEAR uint own = $E, old = atomic_xor(&count, own); atomic_add(tally + 19, (old ^ own) - old); SYNC }",
    ],
    ..NONE
};

/// Calls of functions that are not inlined. Each is called at least twice, which keeps it so.
const HELPERS: Feature = Feature {
    item: &[
        "$V += far_sum(in + $L, $E, u1) + far_sum(in + ($E & 255), $U, u1);",
        "if $C $V += far_sum(in + $U % 99, $L, u1); else $V ^= far_sum(in + 2 * $L, $E, u1);",
        "q = far_turn(q, $C, u1) + far_turn((uint4)($U), $E & 1, u1);",
        "far_mix(words + ($E & 3), others, $E, u1); far_mix(words, words + 1, $U, u1);",
        "far_record(records + $E % 3, records[$U % 3], u1); far_record(records, records[1], u1);",
        "far_outer(words + 2, &NEXT(0), $E, u1); if $C far_outer(others, &SCATTERED, $L, u1);",
    ],
    ..NONE
};

/// Loops with enough iterations and arithmetic for scalar code to put the iterations in lanes.
const LONG_LOOPS: Feature = Feature {
    item: &[
        "{ float sum = $E & 255; for (uint n = 0; n < 32; n++) sum = sum * 0.75f + (float)(MIX(in[id + n]) & 4095); $V += as_uint(sum); }",
        "{ float4 sum = 1; uint flags = $E; for (int n = 0; n < 40 + (int)u1; n++, flags >>= 1) { float4 p = convert_float4(vload4(n, in + id) & 255); if (MIX(in[n] + id) % 3 == 0) sum.xyz += (p.yzw * p.x - 0.3f) * (flags & 1 ? 0.7f : p.w); } q ^= as_uint4(sum); }",
        "{ uint found[8] = {0}, count = 0; for (uint n = 0; n < id % 70; n++) { uint hash = MIX(in[n] ^ v0); if (hash % 5 == 0 && count < 8) found[count++] = hash + n; } $V += found[id % 8] + count; }",
        "{ uint best = 0, where = 0, last = 0; for (int n = 50 + u1; n > 0; n -= 2) { last = MIX(in[id + n]); if (last > best) { best = last; where = n; NEXT(0) += n; } } $V += best + 3 * where + last; }",
        "{ uint row[48], a = 1, b = $E; for (uint n = 0; n < 48; n++) row[n] = in[n]; for (uint n = 0; n < 40; n++) { uint hash = MIX(row[n] + id); row[n + u1] = hash; uint old = a; a = b + hash; b = old; } $V += row[id % 48] + a; }",
        "{ uint row[48], a = 1, b = $E; for (uint n = 0; n < 48; n++) row[n] = in[n]; for (uint n = 0; n < 40; n++) { uint hash = MIX(row[n + u1] + id); if (hash & 4) { row[n] = hash; a = a * 3 + hash; } else b = a; } $V += row[id % 48] + a + b; }",
        "for (uint n = 0; n < 33; n++) { uint hash = MIX(in[n] + id); if (hash % 7 == 0) atomic_add(tally + 32 + hash % 64, hash); }",
        "{ float all = 0; for (uint n = 0; n < 17 + u1; n++) { float own = in[id + n] & 63, sum = 0; for (uint k = 0; k < 5 + u1; k++) { float gap = own - (in[k] & 63); if (gap > 0) sum += gap * gap * 0.1f + own; } all = all * 0.5f + sum; } $V += as_uint(all); }",
        "{ uint sum = 0; for (uint n = 0; n < 24; n++) { uint hash = MIX(in[n] + id), steps = 0; while (hash % 4 != 0 && steps < 9) { hash = MIX(hash); steps++; } if (steps > 1) sum = sum * 5 + hash; } $V += sum; }",
        "{ ulong sum = $E; for (global const uint *at = in + id; at != in + id + 20 + u0 % 32; at++) switch (MIX(*at) % 5) { case 0: sum *= 3; break; case 1: sum += MIX(*at + 1) / (u1 + 1); break; case 3: sum ^= sum >> 7; } $V += fold(sum); }",
    ],
    ..NONE
};

/// Look-ups that each give the index of the next, for which work-items are interleaved.
const CHAINS: Feature = Feature {
    item: &[
        "{ uint at = $E; for (uint n = 0; n < 9 + u1; n++) for (uint k = 0; k < 3 + u1; k++) at = in[at & 1023] + in[at >> 22]; $V += at; }",
        "if (id < 101 + u1) { uint at = $E; for (uint n = 0; n < 9 + u1; n++) for (uint k = 0; k < 3 + u1; k++) at = in[at & 1023] ^ n; $V += at; }",
        "{ uint box[64], at = $E; for (uint n = 0; n < 64; n++) box[n] = in[id + n]; for (uint n = 0; n < 9 + u1; n++) for (uint k = 0; k < 3 + u1; k++) { at += box[at & 63]; box[at >> 26] = n; } $V += at; }",
    ],
    group: &[
        "{ for (uint n = ME; n < 256; n += ITEMS) tile[n] = in[n]; SYNC uint at = $E; for (uint n = 0; n < 9 + u1; n++) for (uint k = 0; k < 3 + u1; k++) at = tile[at & 255] + tile[at >> 24]; $V += at; SYNC }",
    ],
    ..NONE
};

/// Addresses with no provable stride that are regular in most vectors, or only seem so.
const PATTERNS: Feature = Feature {
    item: &[
        "{ int at = (int)id - 5 - (int)u1; at = at < 0 ? -at - 1 : at >= 70 ? max(139 - at, at - 139) : at; $V += in[at] + bytes[at + 1]; }",
        "$V += in[id / 4 * (u1 + 4) + id % 4] + 3 * in[id / 8 * (u0 & 15) + id % 8];",
        "$V += in[$L % 4 * 40 + $L / 4] + ((global const ushort *)in)[$L / 2 * 7 + $L % 2];",
        "if ($E % 7) $V += in[max((int)id - 40, 40 - (int)id)] + bytes[min(3 * id, 200 + u1)];",
        "{ uint at = id; for (uint n = 0; n < 2 + u1; n++) { $V += in[at & 4095]; at = n == 1 ? 2 * at : at + 3; } }",
        "{ volatile uint at = id; at += u1; $V += in[at]; if ($E & 1) at = 7; $V += in[at]; }",
        "$V += in[id * (u1 / 3 + 1)] + bytes[id * (int)u1];",
    ],
    group: &[
        "if (ITEMS % 8 == 0) tile[ME / 8 * 8 + (ME ^ 2) % 8] = $E; else tile[ME] = $E; SYNC $V += tile[ME / 4 * 4] + tile[ME % 2]; SYNC",
        "tile[ITEMS % 16 ? ME : ME % 4 * 4 + ME / 4 % 4 + ME / 16 * 16] = $E; SYNC $V += tile[ME]; SYNC",
    ],
    ..NONE
};
