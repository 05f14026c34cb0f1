#import lib/grid.wgsl, lib/real.wgsl, lib/split.wgsl
// Turns each coordinate of the grid into the pixels that it reads on its axis, and their weights.

const WORKGROUP = {{ workgroup }}u;
const TAPS = {{ taps }}u;
const SKIPPED = 0xffffffffu;
const FILLED = 0xfffffffeu;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= grid_size() {
        return;
    }
    let axis = sizes_length - 1u - i % sizes_length;
    let size = i32(sizes_at(axis));
    let shifted = opaque(grid_get(i) + 1.0);
{% if aligned %}
    let raw = shifted * (Real(size - 1) * 0.5);
{% else %}
    let raw = opaque(shifted * (Real(size) * 0.5)) - 0.5;
{% endif %}
    let undefined = {{ "!is_finite(raw)" if padding == "reflection" else "real_is_nan(raw)" }};
    let at = opaque(brought_near(select(raw, Real(), undefined), size));
    var whole = Real(i32(at));
    whole -= select(Real(), Real(1), whole > at);
    let after = at - whole;
    let before = opaque(whole + 1.0) - at;
{% if taps == 1 %}
    let first = i32(whole) + i32(after > before || (after == before && (i32(whole) & 1) != 0));  // ties go to even
{% else %}
    let first = i32(whole) - {{ taps // 2 - 1 }};
{% endif %}
{% for tap in range(taps) %}
    cells_set(i * TAPS + {{ tap }}u, select(cell(first + {{ tap }}, size, steps_at(axis)), FILLED, undefined));
{% endfor %}
{% if taps == 2 %}
    store_weights(i, array<Real, TAPS>(before, after));
{% elif taps == 4 %}
    store_weights(i, array<Real, TAPS>(far_lobe(after, before), near_lobe(after, before), near_lobe(before, after), far_lobe(before, after)));
{% endif %}
}

// A coordinate that reads the same pixels and fits an i32.
fn brought_near(at: Real, size: i32) -> Real {
{% if padding == "reflection" %}
    // The remainder by long division, which is exact. An even divisor keeps the way that ties round.
    let divisor = Real(period(size));
    var rest = abs(at);
    for (var shift = exponent_field(at) - exponent_field(divisor); shift >= 0; shift--) {
        let multiple = with_field(divisor, exponent_field(divisor) + shift);
        rest -= select(Real(), multiple, rest >= multiple);
    }
    return select(rest, -rest, at < 0.0);
{% elif padding == "border" %}
    let margin = Real({{ 0.0 if aligned else 0.5 }});
    return select(select(at, Real(size - 1), at > Real(size - 1) + margin), Real(), at < -margin);
{% else %}
    return select(at, Real(-4), at < -4.0 || at > Real(size) * 2.0 + 4.0);
{% endif %}
}

fn cell(pixel: i32, size: i32, stride: u32) -> u32 {
{% if padding == "reflection" %}
    let mirrored = u32(select(pixel, {{ "-pixel" if aligned else "-1 - pixel" }}, pixel < 0)) % period(size);
    return min(min(mirrored, period(size) - mirrored{{ "" if aligned else " - 1u" }}), u32(size - 1)) * stride;
{% elif padding == "border" %}
    return u32(clamp(pixel, 0, size - 1)) * stride;
{% else %}
    return select(SKIPPED, u32(pixel) * stride, pixel >= 0 && pixel < size);
{% endif %}
}
{% if padding == "reflection" %}

fn period(size: i32) -> u32 { return 2u * u32({{ "max(size - 1, 1)" if aligned else "size" }}); }
{% endif %}
{% if taps == 4 %}

// Keys' cubic with a = -3/4, at distances d and 1 + d. `rest` is 1 - d, a factor, so zeros are exact.
fn near_lobe(d: Real, rest: Real) -> Real { return rest * (1.0 + d - 1.25 * d * d); }
fn far_lobe(d: Real, rest: Real) -> Real { return -0.75 * d * rest * rest; }
{% endif %}
{% if taps > 1 %}

fn store_weights(i: u32, shares: array<Real, TAPS>) {
  {% if weight_type == "vec2<u32>" %}
    // Fixed point. The first takes what the others leave, so that a constant image stays constant.
    var left = 1i << 30u;
    {% for tap in range(taps - 1, -1, -1) %}
    let share{{ tap }} = {{ "i32(shares[%d] * 0x1p30)" % tap if tap else "left" }};
    weights_set(i * TAPS + {{ tap }}u, bitcast<vec2<u32>>(vec2(share{{ tap }} << 26u, share{{ tap }} >> 6u)));
    left -= share{{ tap }};
    {% endfor %}
  {% else %}
    {% for tap in range(taps) %}
    weights_set(i * TAPS + {{ tap }}u, {{ weight_type }}(shares[{{ tap }}]));
    {% endfor %}
  {% endif %}
}
{% endif %}
