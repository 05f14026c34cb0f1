#import lib/floats.wgsl, lib/grid.wgsl, lib/order.wgsl
// Compares the built-in float16 conversions with the library's own: on every float16, on both sides of every
// tie between two of them, and on float32 values of every exponent. Kernels convert pairs, so both halves are tried.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let half = flat_thread(thread) & 0xffffu;
    let value = bitcast<u32>(decode_float16(half));
    var agrees = decodes_alike(unpack2x16float(half).x, value) & decodes_alike(unpack2x16float(half << 16u).y, value);
    let tie = bitcast<u32>(0.5 * (decode_float16(half) + decode_float16(half + 1u)));
    // The tie before infinity is no mean of two values, but lies where a normal tie would.
    for (var step = 0u; step < 3u; step++) {
        agrees &= encodes_alike(tie + step - 1u) & encodes_alike(value + 0xfffu + step) & encodes_alike((half << 16u) + step);
    }
    if !(agrees && encodes_alike(value)) {
        differs_atomic_max(0u, 1u);
    }
}

fn decodes_alike(built_in: f32, value: u32) -> bool {
    return bitcast<u32>(built_in) == value || (is_nan(bitcast<u32>(built_in)) && is_nan(value));
}

fn encodes_alike(bits: u32) -> bool {
    let high = pack2x16float(vec2(0.0, bitcast<f32>(bits)));
    return is_encoding(pack2x16float(vec2(bitcast<f32>(bits), 0.0)), bits) & is_encoding((high >> 16u) | (high << 16u), bits);
}

fn is_encoding(built_in: u32, bits: u32) -> bool {
    let is_a_nan = built_in <= 0xffffu && (built_in & 0x7fffu) > 0x7c00u;
    return select(built_in == encode_float16(bitcast<f32>(bits)), is_a_nan, is_nan(bits));
}
