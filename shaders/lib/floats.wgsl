{# By hand: pack2x16float and its inverse may flush subnormals, and SwiftShader's is wrong on overflow. #}
fn decode_float16(bits: u32) -> f32 {
    let shifted = (bits & 0x7fffu) << 13u;
    let normal = shifted + select(0x38000000u, 0x70000000u, shifted >= 0x0f800000u);
    let subnormal = bitcast<u32>(bitcast<f32>(shifted + 0x38800000u) - 0x1p-14f);
    return bitcast<f32>(select(normal, subnormal, shifted < 0x00800000u) | ((bits & 0x8000u) << 16u));
}

// Rounds to nearest even.
fn encode_float16(value: f32) -> u32 {
    let magnitude = bitcast<u32>(value) & 0x7fffffffu;
    let normal = min((magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u, 0x7c00u);
    // Adding 0.5 leaves the value in units of 2^-24, rounded, in the low bits.
    let subnormal = bitcast<u32>(bitcast<f32>(magnitude) + 0.5) - 0x3f000000u;
    let number = select(normal, subnormal, magnitude < 0x38800000u);
    return select(number, 0x7e00u, magnitude > 0x7f800000u) | ((bitcast<u32>(value) >> 16u) & 0x8000u);
}

fn pack_float16(pair: vec2<f32>) -> u32 { return encode_float16(pair.x) | (encode_float16(pair.y) << 16u); }
fn unpack_float16(word: u32) -> vec2<f32> { return vec2(decode_float16(word & 0xffffu), decode_float16(word >> 16u)); }

fn decode_bfloat16(bits: u32) -> f32 { return bitcast<f32>(bits << 16u); }

// Rounds to nearest even.
fn encode_bfloat16(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    return select((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u, 0x7fc0u, (bits & 0x7fffffffu) > 0x7f800000u);
}

// The uniform zero keeps the result from being a constant: NVIDIA drops a constant infinity from a sum.
fn decode_float64(bits: vec2<u32>) -> f64 { return bitcast<f64>(u64(bits.x) | (u64(bits.y ^ params.opaque_zero) << 32u)); }
fn encode_float64(value: f64) -> vec2<u32> { return vec2(u32(bitcast<u64>(value)), u32(bitcast<u64>(value) >> 32u)); }
