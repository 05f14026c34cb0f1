{# A bool is the byte 0 or 1, so the logical ops share these. #}
#import map/words.wgsl, lib/integer.wgsl, lib/order.wgsl
fn bitwise_and(a: Bits, b: Bits) -> Bits { return a & b; }
fn bitwise_or(a: Bits, b: Bits) -> Bits { return a | b; }
fn bitwise_xor(a: Bits, b: Bits) -> Bits { return a ^ b; }
fn bitwise_not(x: Bits) -> Bits { return x ^ {{ "1u" if T.kind == "bool" else "ALL_BITS" }}; }
fn reinterpret(x: Bits) -> Bits { return {{ "min(x, 1u)" if Y.kind == "bool" else "x" }}; }

// A negative count reads as a large one, and so shifts everything out.
fn shift_count(count: Bits) -> u32 { return select(64u, to_words(count).x, below(count, from_words(Words(64u, 0u)))); }
fn shift_left(x: Bits, count: Bits) -> Bits { return from_words(shift_left64(to_words(x), shift_count(count))); }

fn shift_right(x: Bits, count: Bits) -> Bits {
    let fill = select(Bits(), ALL_BITS, int_is_negative(x));
    return from_words(shift_right64(to_words(x ^ fill), shift_count(count))) ^ fill;
}
