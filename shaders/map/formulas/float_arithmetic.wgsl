{# Correctly rounded. With `native`, the driver's floats take the operands that they cannot get wrong. #}
#import map/soft_float.wgsl, lib/order.wgsl, lib/real.wgsl, lib/wide.wgsl
// Beside a number of this size or more, no subnormal counts, and no sum is subnormal.
const SAFE_ADDEND = {{ ((T.fraction_bits + 4) * 2 ** T.fraction_bits) | bits(T) }};
fn is_normal(x: Real) -> bool { return u32(exponent_field(x) - 1) < u32(TOP_FIELD - 1); }

fn add(a: Bits, b: Bits) -> Bits {
{% if native %}
    let size = larger(a & ~SIGN_BIT, b & ~SIGN_BIT);
    if !below(size, SAFE_ADDEND) || same(size, Bits()) {
        return to_bits(to_real(a) + to_real(b));
    }
{% endif %}
    return from_soft(soft_add(to_soft(a), to_soft(b)));
}

fn subtract(a: Bits, b: Bits) -> Bits { return add(a, b ^ SIGN_BIT); }

fn multiply(a: Bits, b: Bits) -> Bits {
{% if native %}
    // Flushing an operand or the result would have left a zero or a NaN.
    let product = to_real(a) * to_real(b);
    if is_normal(product) || is_nothing(a) || is_nothing(b) {
        return to_bits(product);
    }
{% endif %}
    return from_soft(soft_multiply(to_soft(a), to_soft(b)));
}

// For a normal b and a normal quotient, or an a of zero.
fn divide_normal(a: Bits, b: Bits) -> Bits {
    let x = to_real(a & ~SIGN_BIT);
    let y = to_real(b & ~SIGN_BIT);
    let quotient = rounded_quotient(with_field(x, BIAS), with_field(y, BIAS));
    let field = exponent_field(quotient) + exponent_field(x) - exponent_field(y);
    return select(to_bits(with_field(quotient, field)), Bits(), is_zero(x)) | ((a ^ b) & SIGN_BIT);
}

fn divide(a: Bits, b: Bits) -> Bits {
{% if native %}
    let gap = exponent_field(to_real(a)) - exponent_field(to_real(b));
    if is_normal(to_real(b)) && (is_nothing(a) || (is_normal(to_real(a)) && abs(gap) < BIAS - 1)) {
        return divide_normal(a, b);
    }
{% endif %}
    return from_soft(soft_divide(to_soft(a), to_soft(b)));
}

fn reciprocal(x: Bits) -> Bits { return divide(ONE_BITS, x); }

fn square_root(x: Bits) -> Bits {
{% if native %}
    if is_normal(to_real(x)) && below(x, SIGN_BIT) {
        let exponent = exponent_field(to_real(x)) - BIAS;
        return to_bits(rounded_root(with_field(to_real(x), BIAS + (exponent & 1))) * power_of_two(exponent >> 1u));
    }
    if is_nothing(x) || !below(x, SIGN_BIT) {
        return select(to_bits(not_a_number()), x, is_nothing(x));
    }
{% endif %}
    return from_soft(soft_root(to_soft(x)));
}

fn truncated_remainder(a: Bits, b: Bits) -> Bits { return from_soft(soft_remainder(to_soft(a), to_soft(b))); }

fn floored_remainder(a: Bits, b: Bits) -> Bits {
    let rest = truncated_remainder(a, b);
    if is_nothing(rest) {
        return b & SIGN_BIT;
    }
    return select(add(rest, b), rest, below(rest ^ b, SIGN_BIT));
}
