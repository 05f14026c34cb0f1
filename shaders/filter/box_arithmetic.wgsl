{# IEEE float32 steps, subnormals included. They have no branches: SwiftShader takes minutes to compile many. #}
#import sort/keys.wgsl, lib/integer.wgsl, lib/order.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
{% if naive %}
fn add(a: f32, b: f32) -> f32 { return a + b; }
fn halve(a: f32) -> f32 { return a / 2.0; }
fn multiply(a: f32, b: f32) -> f32 { return a * b; }
fn divide(a: f32, b: f32) -> f32 { return a / b; }
fn exceeds(a: f32, b: f32) -> bool { return a > b; }
{% else %}
fn is_number(x: f32) -> bool { return (to_bits(x) << 1u) - 1u < (INFINITY_BITS << 1u) - 1u; }

// A number that is finite and not zero, without its sign.
fn parts_of(x: f32) -> Wide {
    let is_subnormal = exponent_field(x) == 0;
    let normal = size_of(select(x, scale_up(x, 64), is_subnormal));
    return Wide(with_field(normal, BIAS), exponent_field(normal) - BIAS - select(0, 64, is_subnormal));
}

// The nearest float to digits * 2^(exponent - 30), where bit 30 is the highest that is set.
fn nearest(digits: u32, exponent: i32) -> f32 {
    let field = min(exponent + BIAS, TOP_FIELD);
    let shift = u32(clamp(8 - field, 7, 31));
    let rounded = (digits + (1u << (shift - 1u)) - 1u + ((digits >> shift) & 1u)) >> shift;
    return to_real(select(min(rounded + (u32(max(field - 1, 0)) << 23u), INFINITY_BITS), 0u, field < -23));
}

fn digits_of(mantissa: f32) -> u32 { return u32(mantissa * 0x1p30); }

fn shifted(x: f32, exponent: i32) -> f32 {
    let parts = parts_of(x);
    return select(x, flip_sign(nearest(digits_of(parts.mantissa), parts.exponent + exponent), sign_of(x)), is_number(x));
}

// Beside a term that is not small, a flushed one would not have counted.
fn add(a: f32, b: f32) -> f32 {
    let are_small = max(exponent_field(a), exponent_field(b)) < 64;
    return select(opaque(a + b), shifted(opaque(scale_up(a, 64)) + opaque(scale_up(b, 64)), -64), are_small);
}

fn halve(a: f32) -> f32 { return shifted(a, -1); }

// 1 for any number, so that a zero, an infinity or a NaN decides a product or a quotient.
fn kind_of(x: f32) -> f32 { return select(x, 1.0, is_number(x)); }

// For factors that are not negative.
fn multiply(a: f32, b: f32) -> f32 {
    let x = parts_of(a);
    let y = parts_of(b);
    let product = full_product(digits_of(x.mantissa) << 1u, digits_of(y.mantissa));
    let carry = product.y >> 30u;
    let number = nearest((product.y << (1u - carry)) | min(product.x, 1u), x.exponent + y.exponent + i32(carry));
    return select(kind_of(a) * kind_of(b), number, is_number(a) & is_number(b));
}

// For operands that are not negative. A subnormal quotient is rounded twice.
fn divide(a: f32, b: f32) -> f32 {
    let x = parts_of(a);
    let y = parts_of(b);
    let number = shifted(rounded_quotient(x.mantissa, y.mantissa), x.exponent - y.exponent);
    return select(kind_of(a) / kind_of(b), number, is_number(a) & is_number(b));
}

fn exceeds(a: f32, b: f32) -> bool { return !real_is_nan(a) & (value_key(to_bits(a)) > value_key(to_bits(b))); }
{% endif %}
fn subtract(a: f32, b: f32) -> f32 { return add(a, flip_sign(b, SIGN_BIT)); }
fn each_exceeds(a: vec2<f32>, b: vec2<f32>) -> vec2<bool> { return vec2(exceeds(a.x, b.x), exceeds(a.y, b.y)); }
fn area_between(low: vec2<f32>, high: vec2<f32>) -> f32 { return multiply(subtract(high.x, low.x), subtract(high.y, low.y)); }
