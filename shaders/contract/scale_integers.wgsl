#import lib/grid.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
// Gemm's alpha * sum + beta * c on integers, exactly, and then rounded towards zero.
// alpha and beta come as 64-bit integers over a common 2^shift.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    var total = times(sums_bits(i), params.alpha);
{% if adds_bias %}
    total = add128(total, times(c_bits(c_offset(c_indices(i))), params.beta));
{% endif %}
    let negative = is_negative128(total);
    var size = select(total, negate128(total), negative);
    for (var bit = 0u; bit < params.shift; bit++) {
        size = (size >> vec4(1u)) | (Int128(size.yzw, 0u) << vec4(31u));
    }
    y_set_bits(i, from_words(select(size, negate128(size), negative).xy));
}

// `factor` is its size in two words, and then whether it is negative.
fn times(bits: Bits, factor: vec3<u32>) -> Int128 {
    let a = to_words(int_abs(bits));
    let mixed = add128(Int128(0u, full_product(a.x, factor.y), 0u), Int128(0u, full_product(a.y, factor.x), 0u));
    let size = add128(Int128(full_product(a.x, factor.x), full_product(a.y, factor.y)), mixed);
    return select(size, negate128(size), int_is_negative(bits) != (factor.z == 1u));
}
