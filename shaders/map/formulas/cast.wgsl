{# From T to Y with one rounding. A float instruction only sees values that flushing and rounding leave right. #}
#import map/soft_float.wgsl, map/words.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
{% set Out = Y.bits_type %}
{% set low = "" if Y.bits == 64 else ".x" %}
// A 64-bit copy of an integer.
fn extended(x: Bits) -> Words {
    return to_words(x) | select(Words(), ~to_words(ALL_BITS), int_is_negative(x));
}

{% set width = 64 if Y.bits == 64 or Y.name == "uint32" else 32 %}
// Rounds toward zero. As on x86, a NaN and what a {{ width }}-bit integer cannot hold give the lowest such integer.
fn truncated(x: Soft) -> Words {
    let fits = x.kind == SOFT_ZERO || (x.kind == SOFT_NUMBER && x.exponent < {{ width - 64 }}{{ " + i32(!x.negative)" if Y.name == "uint64" }});
    return select(shift_left64(ONE64, {{ width - 1 }}u), negate64_if(shift_right64(x.digits, u32(-x.exponent)), x.negative), fits);
}

fn convert(x: Bits) -> {{ Out }} {
{% if T == Y %}
    return x;
{% elif Y.kind == "bool" %}
    return u32(!is_nothing(x));
{% elif not Y.is_float %}
  {% if T.is_float and T.bits < 64 %}
    if (bitcast<u32>(a_decode(x)) & 0x7fffffffu) < bitcast<u32>(0x1p31f) {
        let whole = i32(a_decode(x));
        return bitcast<Words>(vec2(whole, whole >> 31u)){{ low }};
    }
  {% endif %}
    return {{ "truncated(to_soft(x))" if T.is_float else "extended(x)" }}{{ low }};
{% elif Y.bits < 64 and (T.bits < 32 or T.name == "float32") %}
    // A float32 holds every {{ T.name }}.
    return y_encode({{ "a_decode(x)" if T.is_float else "f32(a_decode(x))" }});
{% else %}
  {% if not T.is_float and Y.bits < 64 %}
    if below64(to_words(int_abs(x)), Words(1u << 24u, 0u)) {
        return y_encode(f32(bitcast<i32>(to_words(x).x)));
    }
  {% endif %}
    let number = {{ "to_soft(x)" if T.is_float else "soft_number(int_is_negative(x), to_words(int_abs(x)), 0)" }};
    return soft_encode(number, {{ Y.bits }}u, {{ Y.fraction_bits }}u){{ low }};
{% endif %}
}
