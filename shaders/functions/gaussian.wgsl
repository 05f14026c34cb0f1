{# The normal distribution's tail is computed itself, never as 1 - erf, so that it keeps its digits far out. #}
#import lib/polynomials.wgsl
#import lib/constants.wgsl, lib/functions.wgsl, lib/integer.wgsl, lib/order.wgsl, lib/real.wgsl, lib/split.wgsl
#import lib/wide.wgsl
{% set double = T.name == "float64" %}
// P(N(0, 1) > |x|): e^(-x^2 / 2) times a factor that varies slowly. For a NaN it is anything.
fn normal_tail_parts(x: Real) -> Wide {
    let size = min(abs(x), {{ 67 if double else 25 }}.0);
    // The exponential would magnify the rounding of the square, so the square is split.
    let head = head_of(size);
    let decay = reduced_exp(Split(-0.5 * head * head, -0.5 * (size - head) * (size + head)));
    let slow = normal_tail_series((size - 4.0) / (size + 4.0)) / (size + 1.0);
    return Wide(fma(decay.mantissa, slow, slow), decay.exponent);
}

// P(N(0, 1) < x).
fn gelu_gate(x: Real) -> Wide { return gate_from_tail(x, normal_tail_parts(x)); }

fn gate_from_tail(x: Real, tail: Wide) -> Wide {
    return Wide(select(1.0 - small_value(tail), tail.mantissa, x < 0.0), select(0, tail.exponent, x < 0.0));
}

fn gelu(x: Real) -> Real {
{% if T.name == "float16" %}
    // From 8 on, not even its product with a float16 shows, so the series may be rough past 6. The square is exact.
    let size = min(abs(x), 8.0);
    let inverse = 1.0 / (size + 4.0);
    let beyond = plain_exp(-0.5 * size * size) * (near_tail_series(fma(inverse, 8.0, -1.25)) * inverse);
    return half_gated(x, select(1.0 - beyond, beyond, x < 0.0));
{% else %}
    let tail = normal_tail_parts(x);
    // From 2^-60 to 12, nothing can underflow.
    if 2u * (high_word(x) - high_word(0x1p-60)) < 2u * (high_word(12.0) - high_word(0x1p-60)) {
        let beyond = tail.mantissa * power_of_two(tail.exponent);
        return x * select(1.0 - beyond, beyond, x < 0.0);
    }
    return gated(x, gate_from_tail(x, tail));
{% endif %}
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel. 2u is a multiple of x^3 + k x, and needs extra digits:
// that cubic is exact at the nearest point of a grid, and only its change from there is rounded.
fn gelu_tanh_gate(x: Real) -> Wide {
    const STEPS = {{ 4096 if double else 16 }}.0;
    const K = 1.0 / 0.044715;
    const SHORT_K = 22.36328125;
    const SHORTFALL = 0.0005787522363860003; // of SHORT_K, to more digits than K has
    let bounded = clamp(x, -{{ 31.5 if double else 15.5 }}, {{ 31.5 if double else 15.5 }});
    let point = Real(round(f32(bounded) * STEPS)) * (1.0 / STEPS);
    let cubic = point * opaque(fma(point, point, SHORT_K));
    let slope = fma(bounded, bounded + point, fma(point, point, K));
    let change = fma(opaque(bounded - point), slope, SHORTFALL * point);
    let head = head_of(cubic);
    let tail = opaque(cubic - head) + change;
    let scale = SPLIT_GELU_CUBIC;
    return sigmoid_parts(Split(head * scale.head, fma(tail, scale.head + scale.tail, head * scale.tail)));
}

{% if T.is_float %}
fn real_erf(x: Real) -> Real {
    if size_is_below(x, 0x1p-60) {
        return times_parts(x, Wide(1.1283791670955126, 0));
    }
{% if double %}
    let tail = 2.0 * small_value(normal_tail_parts(x * 1.4142135623730951));
{% else %}
    // The tail is a small part of the result, so the built-in's error hardly counts.
    let tail = exp2(log_erfc_series(min(abs(x), 4.0) - 1.0));
{% endif %}
    let far = unless_nan(x, flip_sign(1.0 - tail, sign_of(x)));
    return select(far, fma(x, opaque(erf_series(x * x)), x), size_is_below(x, 1.0));
}
{% else %}
// Opset 9 takes integers. The float32 result is truncated, and reaches 1 at 4.
fn integer_erf(x: Bits) -> Bits {
    let one = select(ONE_BITS, int_negate(ONE_BITS), int_is_negative(x));
    return select(one, Bits(), below(int_abs(x), {{ 4 | bits(T) }}));
}
{% endif %}
