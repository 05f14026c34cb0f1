{# Weighted sums of integers. A total has 128 bits and a weight 64, both signed, and 56 of them are the fraction. #}
#import lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
fn empty() -> Acc { return Acc(Int128()); }
fn merge(a: Acc, b: Acc, careful: bool) -> Acc { return Acc(add128(a.number, b.number)); }
fn with_sign(size: Int128, negative: bool) -> Int128 { return select(size, negate128(size), negative); }

fn element(at: u32, careful: bool) -> Acc {
    let whole = to_int128(x_bits(at));
    return Acc((Int128(0u, whole.xyz) << vec4(24u)) | (Int128(0u, 0u, whole.xy) >> vec4(8u)));
}

// The 192-bit product of the sizes, without its lowest 56 bits.
fn weigh(weight: vec2<u32>, a: Acc, careful: bool) -> Acc {
    let weight_is_negative = weight.y >= 0x80000000u;
    let factor = select(weight, add64(~weight, vec2(1u, 0u)), weight_is_negative);
    let size = with_sign(a.number, is_negative128(a.number));
    let low = long_product(size.xy, factor);
    let high = add128(long_product(size.zw, factor), Int128(low.zw, 0u, 0u));
    let product = (high << vec4(8u)) | (Int128(low.y, high.xyz) >> vec4(24u));
    return Acc(with_sign(product, weight_is_negative != is_negative128(a.number)));
}

fn long_product(a: vec2<u32>, b: vec2<u32>) -> Int128 {
    let mixed = add128(Int128(0u, full_product(a.x, b.y), 0u), Int128(0u, full_product(a.y, b.x), 0u));
    return add128(Int128(full_product(a.x, b.x), full_product(a.y, b.y)), mixed);
}

fn store(output: u32, box: Box, total: Acc) {
    let negative = is_negative128(total.number);
    // Rounding to 24 fraction bits first makes a whole number or a tie of what is one but for the weights' errors.
    var size = add128(with_sign(total.number, negative), Int128(0x80000000u, 0u, 0u, 0u));
{% if not truncates %}
    size = add128(size, Int128(0u, 0x7fffffu + ((size.y >> 24u) & 1u), 0u, 0u));  // to nearest even
{% endif %}
    let whole = Int128((size.yzw >> vec3(24u)) | (vec3(size.zw, 0u) << vec3(8u)), 0u);
    let limit = select(HIGHEST_BITS, LOWEST_BITS, negative);
    let fits = below128(whole, Int128(to_words(limit), 0u, 0u));
    y_set_bits(output, select(limit, from_words(with_sign(whole, negative).xy), fits));
}
