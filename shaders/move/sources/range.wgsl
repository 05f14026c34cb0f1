#import lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
fn locate(row: u32) -> u32 { return row; }

{% if T.is_float %}
const FRACTION = {{ T.fraction_bits }};

// start + i * delta is summed in 128-bit fixed point and rounded once, so no float operation can flush it.
fn fetch(row: u32, i: u32) -> Item {
    if i == 0u {
        return start_bits(0u);
    }
    let even = Int128(full_product(params.step.x, i), full_product(params.step.z, i));
    let odd = Int128(0u, full_product(params.step.y, i), params.step.w * i);
    let sum = add128(params.origin, add128(even, odd));
    let sign_bit = select(Bits(), SIGN_BIT, is_negative128(sum));
    return from_words(nearest_float(select(sum, negate128(sum), is_negative128(sum)))) | sign_bit;
}

// Bit 0 of `size` is worth 2^params.scale of the least subnormal.
fn nearest_float(size: Int128) -> vec2<u32> {
    let lengths = select(vec4(0u), vec4(32u, 64u, 96u, 128u) - countLeadingZeros(size), size != vec4(0u));
    let length = i32(max(max(lengths.x, lengths.y), max(lengths.z, lengths.w)));
    if length == 0 {
        return vec2(0u);
    }
    let dropped = max(length - FRACTION - 1, -params.scale);
    let kept = shifted(size, -dropped).xy;
    let rest = shifted(size, 128 - dropped);
    let rounds_up = below128(Int128(0u, 0u, 0u, 0x80000000u), rest | Int128(kept.x & 1u, 0u, 0u, 0u));
    // The leading one adds 1 to the exponent field, and so does a carry out of the fraction.
    let field = shifted(Int128(u32(dropped + params.scale), 0u, 0u, 0u), FRACTION).xy;
    return add64(add64(field, kept), vec2(u32(rounds_up), 0u));
}

// a * 2^bits, for any `bits`, without what leaves at either end.
fn shifted(a: Int128, bits: i32) -> Int128 {
    let within = vec4(u32(bits & 31));
    return (moved_by_words(a, bits >> 5u) << within) | ((moved_by_words(a, (bits >> 5u) + 1) >> vec4(1u)) >> (31u - within));
}

fn moved_by_words(a: Int128, words: i32) -> Int128 {
    let k = bitcast<vec4<u32>>(vec4(0, 1, 2, 3) - words);
    return select(Int128(), Int128(a[k.x & 3u], a[k.y & 3u], a[k.z & 3u], a[k.w & 3u]), k < vec4(4u));
}
{% else %}
fn fetch(row: u32, i: u32) -> Item { return int_add(start_bits(0u), int_multiply(from_words(vec2(i, 0u)), delta_bits(0u))); }
{% endif %}
