{# Comparing and choosing on bits, where subnormals are not zeros and NaN can be seen. #}
#import lib/order.wgsl
{% if T.is_float %}
fn is_nothing(x: Bits) -> bool { return same(x & ~SIGN_BIT, Bits()); }
fn unordered(a: Bits, b: Bits) -> bool { return is_nan(a) || is_nan(b); }
fn equals(a: Bits, b: Bits) -> bool { return (same(a, b) && !is_nan(a)) || is_nothing(a | b); }
fn precedes(a: Bits, b: Bits) -> bool { return below(order_key(a), order_key(b)) && !unordered(a, b) && !is_nothing(a | b); }
{% else %}
fn is_nothing(x: Bits) -> bool { return same(x, Bits()); }
fn is_nan(x: Bits) -> bool { return false; }
fn equals(a: Bits, b: Bits) -> bool { return same(a, b); }
fn precedes(a: Bits, b: Bits) -> bool { return below(order_key(a), order_key(b)); }
{% endif %}
fn equal(a: Bits, b: Bits) -> u32 { return u32(equals(a, b)); }
fn less(a: Bits, b: Bits) -> u32 { return u32(precedes(a, b)); }
fn greater(a: Bits, b: Bits) -> u32 { return less(b, a); }
fn less_or_equal(a: Bits, b: Bits) -> u32 { return less(a, b) | equal(a, b); }
fn greater_or_equal(a: Bits, b: Bits) -> u32 { return less_or_equal(b, a); }
fn detect_nan(x: Bits) -> u32 { return u32(is_nan(x)); }
fn detect_infinity(x: Bits) -> u32 { return u32(same(x & ~SIGN_BIT, INFINITY_BITS)) & select(params.negative, params.positive, below(x, SIGN_BIT)); }
fn choose(condition: u32, a: Bits, b: Bits) -> Bits { return select(b, a, condition != 0u); }

// A NaN wins both, and -0 is below +0.
fn higher(a: Bits, b: Bits) -> Bits { return select(a, b, is_nan(b) || (!is_nan(a) && below(order_key(a), order_key(b)))); }
fn lower(a: Bits, b: Bits) -> Bits { return select(a, b, is_nan(b) || (!is_nan(a) && below(order_key(b), order_key(a)))); }
{% for name, pair in (("maximum", "higher"), ("minimum", "lower")) %}

fn {{ name }}({{ inputs | map("first") | join(": Bits, ") }}: Bits) -> Bits {
    var leader = a;
  {% for other, _, _ in inputs[1:] %}
    leader = {{ pair }}(leader, {{ other }});
  {% endfor %}
    return leader;
}
{% endfor %}

// A value that equals a limit stays as it is, so -0 passes a lower limit of +0.
fn at_least(x: Bits, low: Bits) -> Bits { return select(x, low, precedes(x, low) || is_nan(low)); }
fn at_most(x: Bits, high: Bits) -> Bits { return select(x, high, precedes(high, x) || is_nan(high)); }
fn clip(x: Bits, low: Bits, high: Bits) -> Bits { return at_most(at_least(x, low), high); }
