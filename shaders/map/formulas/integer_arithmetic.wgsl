{# Wrapping. Division works on magnitudes, since drivers disagree on the signs of / and %. #}
#import map/words.wgsl, lib/integer.wgsl, lib/order.wgsl
fn add(a: Bits, b: Bits) -> Bits { return int_add(a, b); }
fn subtract(a: Bits, b: Bits) -> Bits { return int_add(a, int_negate(b)); }
fn multiply(a: Bits, b: Bits) -> Bits { return int_multiply(a, b); }
fn negate_if(a: Bits, negate: bool) -> Bits { return select(a, int_negate(a), negate); }

// Dividing by zero gives zeros.
fn divide_magnitudes(a: Bits, b: Bits) -> Division {
    if is_nothing(b) {
        return Division();
    }
{% if T.bits == 64 %}
    return divide64(int_abs(a), int_abs(b));
{% else %}
    return Division(to_words(int_abs(a) / int_abs(b)), to_words(int_abs(a) % int_abs(b)));
{% endif %}
}

fn divide(a: Bits, b: Bits) -> Bits {
    return negate_if(from_words(divide_magnitudes(a, b).quotient), int_is_negative(a ^ b));
}

fn truncated_remainder(a: Bits, b: Bits) -> Bits {
    return negate_if(from_words(divide_magnitudes(a, b).remainder), int_is_negative(a));
}

fn floored_remainder(a: Bits, b: Bits) -> Bits {
    let rest = truncated_remainder(a, b);
    return select(rest, add(rest, b), int_is_negative(a ^ b) && !is_nothing(rest));
}
