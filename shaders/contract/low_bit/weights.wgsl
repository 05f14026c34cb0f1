{# MatMulNBits' weights. Each column is a run of blocks, and each word holds its codes from the lowest bits up. #}
#import lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
const WIDTH = {{ width }}u;
const BLOCK = {{ block }}u;
const CODE_MASK = {{ 2 ** width - 1 }}u;
const PER_WORD = 32u / WIDTH;

// A row of Y comes from this row of A, and from the weights' columns after this one.
fn row_of_a(row: u32) -> u32 { return row{{ " / params.picks" if has_experts }}; }
fn first_column_for(row: u32) -> u32 { return {{ "experts_bits(row).x * params.N" if has_experts else "0u" }}; }

fn code_of(column: u32, k: u32) -> f32 {
    let word = column * params.blocks * (BLOCK / PER_WORD) + k / PER_WORD;
    let codes = {{ "b_get4(word / 4u)[word % 4u]" if words == 4 else "b_get(word)" }};
{% if has_levels %}
    return levels_get((codes >> ((k ^ 1u) % PER_WORD * WIDTH)) & CODE_MASK);  // here a byte's high half comes first
{% else %}
    return f32((codes >> (k % PER_WORD * WIDTH)) & CODE_MASK);
{% endif %}
}

fn scale_of(column: u32, block: u32) -> f32 { return scales_get(column * params.blocks + block); }

fn zero_of(column: u32, block: u32) -> f32 {
{% if zeros == "packed" %}
    // Each column's zero points start on a new byte.
    let byte = zeros_get(column * ((params.blocks * WIDTH + 7u) / 8u) + block * WIDTH / 8u);
    return f32((byte >> (block * WIDTH % 8u)) & CODE_MASK);
{% else %}
    return {{ "zeros_get(column * params.blocks + block)" if zeros else 0.0 if has_levels else 2.0 ** (width - 1) }};
{% endif %}
}

// The four lowest codes, less the zero point.
fn steps(codes: u32, zero: f32) -> vec4<f32> {
    let shifts = vec4(0u, 1u, 2u, 3u) * WIDTH;
{% if has_levels %}
    let four = (vec4(codes) >> shifts.yxwz) & vec4(CODE_MASK);
    return vec4(levels_get(four.x), levels_get(four.y), levels_get(four.z), levels_get(four.w));
{% elif width < 8 and zeros != "floats" %}
    // Each code stays where it is, under an exponent that makes its lowest bit count 1. That spares a conversion.
    // With the uniform zero an exponent stays in a register, and masking and merging are then one instruction.
    let exponents = ((vec4(150u) - shifts) << vec4(23u)) + params.opaque_zero;
    let floats = bitcast<vec4<f32>>((vec4(codes) & (vec4(CODE_MASK) << shifts)) | exponents);
    return floats - opaque4(bitcast<vec4<f32>>(exponents) + zero);
{% else %}
    return vec4<f32>((vec4(codes) >> shifts) & vec4(CODE_MASK)) - zero;
{% endif %}
}

fn plain_weight(column: u32, k: u32) -> f32 {
    return (code_of(column, k) - zero_of(column, k / BLOCK)) * scale_of(column, k / BLOCK);
}

// The nearest float32, whatever the driver does with subnormals.
fn weight_of(column: u32, k: u32) -> f32 {
    let steps = wide_add(widen(code_of(column, k)), widen(flip_sign(zero_of(column, k / BLOCK), 0x80000000u)));
    return narrow(wide_multiply(steps, widen(scale_of(column, k / BLOCK))));
}
