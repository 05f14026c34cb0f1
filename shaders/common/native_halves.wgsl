{# In the place of those in lib/floats.wgsl, on a GPU that passed probe/halves.wgsl. #}
// This GPU's own conversions were tried on every float16 and every tie, and are exact. Not all GPUs' are.
fn decode_float16(bits: u32) -> f32 { return unpack2x16float(bits).x; }
fn unpack_float16(word: u32) -> vec2<f32> { return unpack2x16float(word); }

// The uniform zero keeps the rounding: NVIDIA takes a decode of an encode to change nothing.
fn encode_float16(value: f32) -> u32 { return pack2x16float(vec2(value, 0.0)) ^ params.opaque_zero; }

// A caller that unpacks the result again needs that zero too.
fn pack_float16(pair: vec2<f32>) -> u32 { return pack2x16float(pair); }
