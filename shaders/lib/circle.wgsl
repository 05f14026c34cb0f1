{# Sines and cosines, from an angle reduced to whole quarter turns and a rest of at most an eighth. #}
#import lib/polynomials.wgsl, lib/constants.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/real.wgsl, lib/split.wgsl
struct Angle {
    quarters: u32,
    rest: Real, // in radians
}

// The sine, then the cosine.
fn sin_cos_of(angle: Angle) -> vec2<Real> {
    let r = angle.rest;
    let z = r * r;
    let sine = fma(r * z, sin_series(z), r);
    let cosine = 1.0 + opaque(z * fma(z, cos_series(z), -0.5));
    let turned = select(vec2(sine, cosine), vec2(cosine, -sine), (angle.quarters & 1u) != 0u);
    return select(turned, -turned, (angle.quarters & 2u) != 0u);
}

// The sine and cosine of 2 pi turns, for a finite number of turns. Quarter turns give exactly 0, 1 and -1.
fn sin_cos_turns(turns: Real) -> vec2<Real> {
    let quarters = 4.0 * opaque(turns - trunc(turns));
    let whole = Real(round(f32(quarters)));
    let rest = opaque(quarters - whole);
    let radians = opaque(fma(rest, SPLIT_HALF_PI.head, opaque(rest * SPLIT_HALF_PI.tail)));
    return sin_cos_of(Angle(u32(i32(whole)), radians));
}

// For a finite size that is not negative.
fn angle_of(size: Real) -> Angle {
    let whole = Real(round(f32(min(size, 4096.0)) * 0.6366197723675814));
    // Both of these steps are exact.
    let rough = opaque(fma(whole, -HALF_PI_PIECES.y, opaque(fma(whole, -HALF_PI_PIECES.x, size))));
    let rest = opaque(fma(whole, -HALF_PI_PIECES.z, rough));
    if size >= 4096.0 || abs(rest) < whole * 0x1p-21 {
        return angle_by_integers(size);
    }
    return Angle(u32(whole), rest);
}

{% set double = T.name == "float64" %}
// Payne and Hanek's reduction, for a size above 1. Higher bits of 2 / pi would only add whole turns to the
// product, and lower ones too little to matter, so the significand is multiplied by a window of them.
fn angle_by_integers(size: Real) -> Angle {
    let top = high_word(with_field(size, 1));
    let significand = {{ "vec2(low_word(size), top)" if double else "vec2(top, 0u)" }};
    let start = u32(exponent_field(size) - BIAS + {{ 10 if double else 39 }});
    // The fraction of a turn, a word at a time from the lowest.
    var turn = Int128();
    var carry = Int128();
{% for word in range(6 if double else 3) | reverse %}
    carry = add128(Int128(carry.yzw, 0u), times_word(significand, two_over_pi_word(start + {{ 32 * word }}u)));
    turn = Int128(turn.yzw, carry.x);
{% endfor %}
    let quarters = (turn.w + 0x20000000u) >> 30u;
    let left = Int128(turn.xyz, turn.w - (quarters << 30u));
    let gap = select(left, ~left, is_negative128(left));
    let units = split_add(split_of_words(gap.zw), split_scale(split_of_words(gap.xy), 0x1p-64));
    let rest = split_value(split_multiply(units, SPLIT_HALF_PI)) * 0x1p-62;
    return Angle(quarters, flip_sign(rest, left.w & 0x80000000u));
}

fn two_over_pi_word(bit: u32) -> u32 {
    let shift = bit % 32u;
    return (TWO_OVER_PI_WORDS[bit / 32u] << shift) | ((TWO_OVER_PI_WORDS[bit / 32u + 1u] >> 1u) >> (31u - shift));
}

fn times_word(a: vec2<u32>, b: u32) -> Int128 {
    return add128(Int128(full_product(a.x, b), 0u, 0u), Int128(0u, full_product(a.y, b), 0u));
}
