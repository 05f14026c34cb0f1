{# The inputs are a, b and c: the values, the scale and the zero point. #}
#import map/soft_float.wgsl, lib/order.wgsl, lib/real.wgsl, lib/small_floats.wgsl
{% set divided_in = inputs[0][1] %}
{% set X = divided_in.value_type %}
{% set Code = Y.value_type %}
// Past this, every code is saturated whatever the zero point is.
const REACH = {{ (T.one_bits + 17 * 2 ** T.fraction_bits) | bits(T) }};

// x / scale, rounded as the division's type rounds it.
fn quotient(x: Bits, scale: Bits) -> Bits {
    return {{ "bitcast<u32>(a_decode(a_encode(bitcast<f32>(divide(x, scale)))))" if divided_in.bits == 16 else "divide(x, scale)" }};
}

// The same, rounded again to the nearest integer.
fn count_steps(x: Bits, scale: Bits) -> f32 {
{% if native and divided_in.name == "float32" %}
    // The driver's quotient is enough unless it is near a tie. With such a scale, a flushed x is 0 steps anyway.
    let guess = to_real(x) / to_real(scale);
    let clear_of_ties = abs(guess - round(guess)) + abs(guess) * 0x1p-20f < 0.5;
    if abs(exponent_field(to_real(scale)) - BIAS) < 100 && is_finite(guess) && clear_of_ties {
        return round(guess);
    }
{% endif %}
    let ratio = quotient(x, scale);
    let bounded = clip(select(ratio, LOWEST_BITS, is_nan(ratio)), REACH | SIGN_BIT, REACH);
{% if T.bits == 64 %}
    return bitcast<f32>(soft_encode(to_soft(round_to_even(bounded)), 32u, 23u).x);
{% else %}
    return bitcast<f32>(round_to_even(bounded));
{% endif %}
}

fn quantize(x: Bits, scale: Bits, zero_point: u32) -> u32 {
    return bitcast<u32>(clamp(i32(count_steps(x, scale)) + i32(c_decode(zero_point)), {{ Y.limits | join(", ") }})){{ " & %du" % Y.mask if Y.is_small }};
}

fn dequantize(x: u32, scale: Bits, zero_point: u32) -> Bits {
    // The difference of two int32 needs all of a u32, and a sign.
    let high = max(a_decode(x), c_decode(zero_point));
    let steps = f32(bitcast<u32>(high - min(a_decode(x), c_decode(zero_point))));
    return multiply(bitcast<u32>(select(-steps, steps, high == a_decode(x))), scale);
}

// For codes that are small floats. They and their zero points come and go as float32.
fn quantize_float(x: Bits, scale: Bits, zero_point: Bits) -> Bits {
    let ratio = quotient(x, scale);
    let shifted = select(add(ratio, zero_point), ratio, is_nothing(zero_point));
    return bitcast<u32>(saturated(bitcast<f32>(shifted), params.limit, params.reach));
}

fn dequantize_float(x: Bits, scale: Bits, zero_point: Bits) -> Bits { return multiply(subtract(x, zero_point), scale); }

// The scale and the zero point that DynamicQuantizeLinear takes from the lowest and the highest value.
fn range_scale(low: Bits, high: Bits) -> Bits {
    let span = subtract(higher(high, Bits()), lower(low, Bits()));
    return select(divide(span, bitcast<u32>(255.0f)), ONE_BITS, is_nothing(span));
}

fn range_zero_point(low: Bits, scale: Bits, zero: u32) -> u32 { return quantize(negate(lower(low, Bits())), scale, zero); }

fn naive_quantize(x: f32, scale: f32, zero_point: {{ Code }}) -> {{ Code }} {
    let steps = round(a_decode(a_encode(x / scale)));
    return {{ Code }}(clamp(steps + f32(zero_point), {{ Y.limits | map("float") | join(", ") }}));
}

fn naive_dequantize(x: {{ X }}, scale: f32, zero_point: {{ X }}) -> f32 { return (f32(x) - f32(zero_point)) * scale; }
fn naive_dequantize_float(x: f32, scale: f32, zero_point: f32) -> f32 { return (x - zero_point) * scale; }

fn naive_quantize_float(x: f32, scale: f32, zero_point: f32) -> f32 {
    let shifted = a_decode(a_encode(x / scale)) + zero_point;
    return select(shifted, clamp(shifted, -params.limit, params.limit), params.reach != 0u);
}

fn naive_range_zero_point(low: f32, scale: f32, zero: u32) -> u32 { return naive_quantize(-min(low, 0.0), scale, zero); }

fn naive_range_scale(low: f32, high: f32) -> f32 {
    let span = max(high, 0.0) - min(low, 0.0);
    return select(span / 255.0, 1.0, span == 0.0);
}
