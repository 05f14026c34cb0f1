{# Extra precision without a fused multiply-add, which WGSL's fma need not be. #}
#import lib/real.wgsl
// head + tail, with half as many digits again as a Real. The head is short, so a product of two heads is exact.
struct Split {
    head: Real,
    tail: Real,
}

// x itself, but compilers cannot tell, so they cannot reorder arithmetic across it. Only a NaN's payload may change.
fn opaque(x: Real) -> Real { return real_from(min(high_word(x), 0xfff80000u), low_word(x)); }
fn opaque4(x: vec4<Real>) -> vec4<Real> { return vec4(opaque(x.x), opaque(x.y), opaque(x.z), opaque(x.w)); }

// x cut to half of its digits.
{% if T.name == "float64" %}
fn head_of(x: Real) -> Real { return real_from(high_word(x), low_word(x) & 0xf8000000u); }
{% else %}
fn head_of(x: Real) -> Real { return bitcast<f32>((bitcast<u32>(x) + 0x800u) & 0xfffff000u); }
{% endif %}

fn split_of(x: Real) -> Split { return Split(head_of(x), opaque(x - head_of(x))); }
fn split_value(a: Split) -> Real { return opaque(a.head + a.tail); }
fn split_scale(a: Split, power: Real) -> Split { return Split(a.head * power, a.tail * power); }

// large + small, where the second is less than half of the first in size.
fn split_sum(large: Real, small: Real) -> Split {
    let head = head_of(large + small);
    return Split(head, opaque(large - head) + small);
}

fn split_add(a: Split, b: Split) -> Split {
    let a_leads = abs(a.head) >= abs(b.head);
    let tails = opaque(a.tail + b.tail);
    let head = head_of(a.head + b.head + tails);
    let left = opaque(select(b.head, a.head, a_leads) - head) + select(a.head, b.head, a_leads);
    return Split(head, opaque(left) + tails);
}

fn split_multiply(a: Split, b: Split) -> Split {
    return split_sum(a.head * b.head, fma(a.tail, b.head + b.tail, a.head * b.tail));
}

fn split_divide(a: Real, b: Split) -> Split {
    let head = head_of(a / split_value(b));
    return Split(head, opaque(fma(-head, b.tail, opaque(fma(-head, b.head, a))) / split_value(b)));
}

// The square root of a normal x, or of zero. The tail corrects the built-in's error.
fn split_root(x: Real) -> Split {
    let rough = sqrt(x);
    let head = head_of(rough);
    return Split(head, opaque(opaque(fma(-head, head, x)) / max(rough + head, 0x1p-100)));
}

// A 64-bit unsigned integer, low word first.
fn split_of_words(words: vec2<u32>) -> Split {
    let high = split_add(Split(Real(words.y >> 16u) * 0x1p48, 0.0), Split(Real(words.y & 0xffffu) * 0x1p32, 0.0));
    return split_add(high, split_add(Split(Real(words.x >> 16u) * 0x1p16, 0.0), Split(Real(words.x & 0xffffu), 0.0)));
}
