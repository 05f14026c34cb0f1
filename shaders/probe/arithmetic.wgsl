// Plain WGSL on values from a buffer, so that the compiler cannot work the answers out beforehand.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    let subnormal = x[0];
    let zero = x[1];
    let one = x[2];
    let nan = x[3];
    y[0] = f32(subnormal > zero);
    y[1] = subnormal + subnormal;
    y[2] = subnormal * one;
    y[3] = f32(nan != nan);
    y[4] = f32(nan < one) + f32(nan >= one);
    y[5] = max(nan, one);
    y[6] = max(x[4], x[5]);
    y[7] = min(nan, one);
    y[8] = min(x[4], x[5]);
    // (1 + 2^-13)(1 - 2^-13) - 1 is -2^-26 if fused, and 0 if the product is rounded first.
    y[9] = fma(x[6], x[7], -one);
    y[10] = x[8] * x[9] - one;
}
