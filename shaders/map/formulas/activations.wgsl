{# Attributes and constants come as bit patterns, so that float64 needs no f64. #}
#import map/words.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
fn relu(x: Bits) -> Bits { return higher(x, Bits()); }
fn thresholded_relu(x: Bits) -> Bits { return select(Bits(), x, precedes(params.alpha, x)); }
fn leaky_relu(x: Bits) -> Bits { return parametric_relu(x, params.alpha); }
fn parametric_relu(x: Bits, slope: Bits) -> Bits { return select(x, multiply(x, slope), precedes(x, Bits())); }
fn hard_sigmoid(x: Bits) -> Bits { return clip(add(multiply(x, params.alpha), params.beta), Bits(), ONE_BITS); }
fn softsign(x: Bits) -> Bits { return divide(x, add(x & ~SIGN_BIT, ONE_BITS)); }

// x + 3 is exact near -3, where x / 6 + 0.5 would cancel.
fn hard_swish(x: Bits) -> Bits {
    return multiply(x, clip(multiply(add(x, params.three), params.sixth), Bits(), ONE_BITS));
}

{% if T.is_float %}
fn shrink(x: Bits) -> Bits {
    let low = precedes(x, params.lambd ^ SIGN_BIT);
    let moved = add(x, select(params.bias ^ SIGN_BIT, params.bias, low));
    return select(Bits(), moved, low || precedes(params.lambd, x));
}
{% else %}
// The float attributes come rounded down, as 128-bit integers, so x never passes through a float.
fn shrink(bits: Bits) -> Bits {
    let x = to_int128(bits);
    let low = is_negative128(add128(x, params.lambd));
    let high = is_negative128(add128(negate128(x), params.lambd));
    let moved = add128(x, select(params.minus_bias, params.bias, low));
    let toward_zero = add64(moved.xy, Words(params.has_fraction & u32(is_negative128(moved)), 0u));
    return select(Bits(), from_words(toward_zero), low || high);
}
{% endif %}
