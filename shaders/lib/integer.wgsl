{# Wrapping arithmetic on Bits. Bits above a packed type's width are dropped when it is stored. #}
#import lib/order.wgsl
{% if T.bits == 64 %}
fn int_add(a: Bits, b: Bits) -> Bits { return add64(a, b); }
fn int_multiply(a: Bits, b: Bits) -> Bits { return full_product(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x); }
fn int_negate(a: Bits) -> Bits { return add64(~a, vec2(1u, 0u)); }
fn to_words(a: Bits) -> vec2<u32> { return a; }
fn from_words(words: vec2<u32>) -> Bits { return words; }
{% else %}
fn int_add(a: Bits, b: Bits) -> Bits { return a + b; }
fn int_multiply(a: Bits, b: Bits) -> Bits { return a * b; }
fn int_negate(a: Bits) -> Bits { return (0u - a) & ALL_BITS; }
fn to_words(a: Bits) -> vec2<u32> { return vec2(a, 0u); }
fn from_words(words: vec2<u32>) -> Bits { return words.x; }
{% endif %}
fn int_is_negative(a: Bits) -> bool { return {{ "!below(a, SIGN_BIT)" if T.kind == "int" else "false" }}; }
fn int_abs(a: Bits) -> Bits { return select(a, int_negate(a), int_is_negative(a)); }

fn add64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

// All 64 bits of a 32-bit product, from 16-bit halves.
fn full_product(a: u32, b: u32) -> vec2<u32> {
    let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}
