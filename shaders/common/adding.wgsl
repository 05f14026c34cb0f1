#import lib/real.wgsl, lib/split.wgsl
// One step of a float32 sum whose order is fixed.
fn add_next(a: f32, b: f32) -> f32 {
    // Only between two small numbers can a flushed subnormal show.
    if max(exponent_field(a), exponent_field(b)) < 32 {
        let sum = opaque(opaque(scale_up(a, 64)) + opaque(scale_up(b, 64)));
        // A subnormal sum is exact, and its bits count steps of 2^-149.
        let subnormal = sign_of(sum) | (sign_of(a) & sign_of(b)) | u32(min(abs(sum), 0x1p-62f) * 0x1p85f);
        return bitcast<f32>(select(bitcast<u32>(sum * 0x1p-64f), subnormal, abs(sum) < 0x1p-62f));
    }
    // The uniform zero keeps the compiler from adding the terms in another order.
    return bitcast<f32>(bitcast<u32>(a + b) ^ params.opaque_zero);
}
