{# The rotary embedding of one element, for a kernel that binds `cosines` and `sines`. #}
#import lib/real.wgsl, lib/wide.wgsl
// A pair's elements are `gap` apart: 1 if they are interleaved, and else half of those that turn.
fn is_first_of_pair(d: u32) -> bool { return d / params.gap % 2u == 0u; }
fn partner_of(i: u32, d: u32) -> u32 { return select(i - params.gap, i + params.gap, is_first_of_pair(d)); }

// Turns element d of a head through the angle in this row of the caches.
fn turned(own: f32, partner: f32, d: u32, row: u32) -> f32 {
    let at = row * params.pairs + select(d % params.gap, d / 2u, params.gap == 1u);
{% if naive %}
    return own * cosines_get(at) + partner * select(sines_get(at), -sines_get(at), is_first_of_pair(d));
{% else %}
    // The exponent is unbounded, so that neither product overflows or is flushed.
    let across = wide_multiply(widen(partner), widen(flip_sign(sines_get(at), u32(is_first_of_pair(d)) << 31u)));
    return narrow(wide_add(wide_multiply(widen(own), widen(cosines_get(at))), across));
{% endif %}
}
