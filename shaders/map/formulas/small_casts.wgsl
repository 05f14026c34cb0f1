{# To and from the types of 8 bits or fewer that only hold values. Their bindings decode and encode them. #}
#import lib/small_floats.wgsl, map/soft_float.wgsl, map/words.wgsl, lib/integer.wgsl, lib/order.wgsl
{% set In, Out = inputs[0][1].value_type, Y.value_type %}
fn same_value(x: {{ In }}) -> {{ Out }} { return {{ Out }}(x); }
fn naive_same_value(x: {{ In }}) -> {{ Out }} { return {{ Out }}(x); }

fn held_or_zero(x: i32) -> {{ Out }} { return {{ Out }}(select(0, x, x == clamp(x, {{ Y.limits | join(", ") }}))); }
fn naive_held_or_zero(x: i32) -> {{ Out }} { return held_or_zero(x); }

fn limited(x: f32) -> f32 { return saturated(x, params.limit, params.reach); }
fn naive_limited(x: f32) -> f32 { return select(x, clamp(x, -params.limit, params.limit), params.reach != 0u); }

// The power of two that the size of x rounds to, once `carry` is added to its bits.
fn power(x: f32) -> f32 {
    let size = bitcast<u32>(x) & 0x7fffffffu;
    let inside = clamp(size, 0x400000u, 0x7f000000u);
    // Between 2^-127 and 2^-126 the bits are those of a subnormal.
    let spread = select(inside, 2u * (inside - 0x400000u), inside < 0x800000u);
    return nan_if(small_is_nan(x) || (size != inside && params.reach == 0u), bitcast<f32>(spread + params.carry));
}

fn naive_power(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(clamp(abs(x), 0x1p-126f, 0x1p127f)) + params.carry); }

// A float32 whose last bit says whether anything was dropped, so that rounding it again rounds as if once.
fn rounded_to_odd(x: Bits) -> u32 {
    let number = {{ "to_soft(x)" if T.is_float else "soft_number(int_is_negative(x), to_words(int_abs(x)), 0)" }};
    if number.kind != SOFT_NUMBER {
        return soft_encode(number, 32u, 23u).x;
    }
    let dropped = 40 + max(-189 - number.exponent, 0);
    let kept = soft_number(false, shift_right_sticky(number.digits, u32(dropped)), number.exponent + dropped);
    return min(soft_encode(kept, 32u, 23u).x, 0x7f7fffffu) | (u32(number.negative) << 31u);
}

fn naive_rounded_to_odd(x: Value) -> f32 { return f32(x); }
