{# The normal distribution's tail is computed itself, never as 1 - erf, so that it keeps its digits far out. #}
{% set double = T.name == "float64" %}
// P(N(0, 1) > |x|): e^(-x^2 / 2) times a factor that varies slowly.
fn normal_tail_parts(x: Real) -> Wide {
    let size = size_at_most(x, {{ 67 if double else 25 }}.0);
    // The exponential would magnify the rounding of the square, so the square is split.
    let head = head_of(size);
    let decay = split_exp_parts(Split(settled(-0.5 * head * head), settled(head - size) * (0.5 * (head + size))));
    let slow = normal_tail_series((size - 4.0) / (size + 4.0)) / (size + 1.0);
    return Wide(decay.mantissa * slow, decay.exponent);
}

// P(N(0, 1) < x).
fn gelu_gate(x: Real) -> Wide {
    let tail = normal_tail_parts(x);
    let negative = sign_of(x) != 0u;
    return Wide(select(settled(1.0 - small_value(tail)), tail.mantissa, negative), select(0, tail.exponent, negative));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
fn gelu_tanh_gate(x: Real) -> Wide {
    let bounded = split_of(flip_sign(size_at_most(x, {{ 31.5 if double else 16.0 }}), sign_of(x)));
    let slope = split_add(SPLIT_GELU_LINEAR, split_multiply(SPLIT_GELU_CUBIC, split_multiply(bounded, bounded)));
    return sigmoid_parts(split_multiply(bounded, slope));
}

{% if T.is_float %}
fn real_erf(x: Real) -> Real {
    if size_is_below(x, 0x1p-60) {
        return times_parts(x, Wide(1.1283791670955126, 0));
    }
    if size_is_below(x, 1.0) {
        return fma(x, settled(erf_series(x * x)), x);
    }
    return odd_result(x, 1.0 - 2.0 * small_value(normal_tail_parts(x * 1.4142135623730951)));
}
{% else %}
// Opset 9 takes integers. The float32 result is truncated, and reaches 1 at 4.
fn integer_erf(x: Bits) -> Bits {
    let one = select(ONE_BITS, int_negate(ONE_BITS), int_is_negative(x));
    return select(one, Bits(), below(int_abs(x), {{ 4 | bits(T) }}));
}
{% endif %}
