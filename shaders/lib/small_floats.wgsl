{# The floats of 8 and 4 bits. Every one of their values is a float32, and only 2^-127 a subnormal one. #}
fn decode_small(bits: u32, sign_bit: u32, fraction_bits: u32, bias: u32) -> f32 {
    let field = (bits & (sign_bit - 1u)) >> fraction_bits;
    let digits = (bits & ((1u << fraction_bits) - 1u)) | (min(field, 1u) << fraction_bits);
    let size = f32(digits) * bitcast<f32>((127u + max(field, 1u) - bias - fraction_bits) << 23u);
    return bitcast<f32>(bitcast<u32>(size) | select(0u, 0x80000000u, (bits & sign_bit) != 0u));
}

// The bits below the sign, rounded to nearest even. They go on growing past the type's largest value.
fn small_magnitude(value: f32, fraction_bits: u32, bias: u32) -> u32 {
    let size = bitcast<u32>(value) & 0x7fffffffu;
    let dropped = 23u - fraction_bits;
    let normal = (size - ((127u - bias) << 23u) + (1u << (dropped - 1u)) - 1u + ((size >> dropped) & 1u)) >> dropped;
    // Adding this power of two leaves a subnormal's digits, rounded, in the low bits.
    let aligner = (151u - bias - fraction_bits) << 23u;
    let subnormal = bitcast<u32>(bitcast<f32>(size) + bitcast<f32>(aligner)) - aligner;
    return select(normal, subnormal, size < ((128u - bias) << 23u));
}

fn small_sign(value: f32) -> u32 { return (bitcast<u32>(value) >> 24u) & 0x80u; }
fn small_is_nan(value: f32) -> bool { return (bitcast<u32>(value) & 0x7fffffffu) > 0x7f800000u; }
fn nan_if(is_nan: bool, value: f32) -> f32 { return bitcast<f32>(select(bitcast<u32>(value), 0x7fc00000u, is_nan)); }

// A finite value beyond the limit becomes the limit, and so does an infinity if `reach` is its bits.
fn saturated(value: f32, limit: f32, reach: u32) -> f32 {
    let size = bitcast<u32>(value) & 0x7fffffffu;
    let held = select(size, min(size, bitcast<u32>(limit)), size <= reach);
    return bitcast<f32>(held | (bitcast<u32>(value) & 0x80000000u));
}

// No infinity, and a NaN of each sign.
fn decode_float8_e4m3fn(bits: u32) -> f32 { return nan_if((bits & 0x7fu) == 0x7fu, decode_small(bits, 0x80u, 3u, 7u)); }
fn encode_float8_e4m3fn(value: f32) -> u32 { return min(small_magnitude(value, 3u, 7u), 0x7fu) | small_sign(value); }

// The high byte of a float16.
fn decode_float8_e5m2(bits: u32) -> f32 {
    let special = ((bits & 0x80u) << 24u) | 0x7f800000u | ((bits & 3u) << 21u);
    return bitcast<f32>(select(bitcast<u32>(decode_small(bits, 0x80u, 2u, 15u)), special, (bits & 0x7cu) == 0x7cu));
}

fn encode_float8_e5m2(value: f32) -> u32 {
    return select(min(small_magnitude(value, 2u, 15u), 0x7cu), 0x7eu, small_is_nan(value)) | small_sign(value);
}

// No infinity, and the one NaN is in the place of -0.
fn with_unsigned_zero(magnitude: u32, sign: u32) -> u32 {
    return select(magnitude | select(sign, 0u, magnitude == 0u), 0x80u, magnitude > 0x7fu);
}

fn decode_float8_e4m3fnuz(bits: u32) -> f32 { return nan_if(bits == 0x80u, decode_small(bits, 0x80u, 3u, 8u)); }
fn encode_float8_e4m3fnuz(value: f32) -> u32 { return with_unsigned_zero(small_magnitude(value, 3u, 8u), small_sign(value)); }
fn decode_float8_e5m2fnuz(bits: u32) -> f32 { return nan_if(bits == 0x80u, decode_small(bits, 0x80u, 2u, 16u)); }
fn encode_float8_e5m2fnuz(value: f32) -> u32 { return with_unsigned_zero(small_magnitude(value, 2u, 16u), small_sign(value)); }

// Neither infinity nor NaN: the one saturates, and the other becomes -0.
fn decode_float4_e2m1fn(bits: u32) -> f32 { return decode_small(bits, 8u, 1u, 1u); }

fn encode_float4_e2m1fn(value: f32) -> u32 {
    return select(min(small_magnitude(value, 1u, 1u), 7u) | (small_sign(value) >> 4u), 8u, small_is_nan(value));
}

// A power of two from 2^-127 to 2^127, or NaN. Encoding rounds down, and drops the sign.
fn decode_float8_e8m0fnu(bits: u32) -> f32 { return nan_if(bits == 0xffu, bitcast<f32>(max(bits << 23u, 0x400000u))); }
fn encode_float8_e8m0fnu(value: f32) -> u32 { return (bitcast<u32>(value) >> 23u) & 0xffu; }
