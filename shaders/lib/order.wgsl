{# Classifying and ordering on bits. Float compares flush subnormals on most drivers, and x != x is false. #}
{% set all_ones = T.mask | bits(T) %}
// The bit pattern of one {{ T.name }}{{ ", low word first" if T.bits == 64 }}.
alias Bits = {{ T.bits_type }};
const SIGN_BIT = {{ T.sign_bit | bits(T) }};
const ALL_BITS = {{ all_ones }};
{% if T.bits == 64 %}
fn below(a: Bits, b: Bits) -> bool { return a.y < b.y || (a.y == b.y && a.x < b.x); }
fn same(a: Bits, b: Bits) -> bool { return all(a == b); }
fn larger(a: Bits, b: Bits) -> Bits { return select(a, b, below(a, b)); }
{% else %}
fn below(a: Bits, b: Bits) -> bool { return a < b; }
fn same(a: Bits, b: Bits) -> bool { return a == b; }
fn larger(a: Bits, b: Bits) -> Bits { return max(a, b); }
{% endif %}
{% if T.is_float %}
const INFINITY_BITS = {{ T.infinity_bits | bits(T) }};
const NAN_BITS = {{ T.nan_bits | bits(T) }};
const ONE_BITS = {{ T.one_bits | bits(T) }};
const LOWEST_BITS = {{ (T.infinity_bits + T.sign_bit) | bits(T) }};
const HIGHEST_BITS = {{ T.infinity_bits | bits(T) }};
fn is_nan(bits: Bits) -> bool { return below(INFINITY_BITS, bits & ~SIGN_BIT); }

// An unsigned integer that sorts as the float does, subnormals included. -0 sorts just below +0.
fn order_key(bits: Bits) -> Bits {
    return bits ^ select(ALL_BITS, SIGN_BIT, below(bits, SIGN_BIT));
}

fn from_order_key(key: Bits) -> Bits { return key ^ select(SIGN_BIT, ALL_BITS, below(key, SIGN_BIT)); }
{% else %}
const ONE_BITS = {{ 1 | bits(T) }};
const LOWEST_BITS = {{ (-T.limits[0]) | bits(T) }};
const HIGHEST_BITS = {{ T.limits[1] | bits(T) }};

// An unsigned integer that sorts as the value does.
fn order_key(bits: Bits) -> Bits { return bits ^ LOWEST_BITS; }

fn from_order_key(key: Bits) -> Bits { return key ^ LOWEST_BITS; }
{% endif %}
