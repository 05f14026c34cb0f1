{# DeformConv's taps: each is moved by an offset, and interpolated between the pixels round it. #}
#import lib/real.wgsl
// The marks are the output's pixel, the kernel's tap, the input's channel and the image.
fn gathered_product(at: vec4<u32>, marks: vec4<u32>) -> Number {
    let field = (marks.w * params.offset_groups + marks.z / params.group_channels) * params.kernel_size + marks.y;
    var pixel = marks.x;
    var tap = marks.y;
{% for axis in range(rank - 1, -1, -1) %}
    let span{{ axis }} = span_round(
        pixel % counts_at({{ axis }}u) * strides_at({{ axis }}u) + tap % taps_at({{ axis }}u) * dilations_at({{ axis }}u) - pads_at({{ axis }}u),
        offsets_get((field * {{ rank }}u + {{ axis }}u) * params.pixels + marks.x),
    );
  {% if axis %}
    pixel /= counts_at({{ axis }}u);
    tap /= taps_at({{ axis }}u);
  {% endif %}
{% endfor %}

    var sample = Number();
    for (var corner = 0u; corner < {{ 2 ** rank }}u; corner++) {
        var source = 0u;
        var inside = true;
        var weight = number(Real(1));
{% for axis in range(rank) %}
        let side{{ axis }} = side_of(span{{ axis }}, (corner & {{ 2 ** axis }}u) != 0u);
        source = source * sizes_at({{ axis }}u) + side{{ axis }}.index;
        inside = inside && side{{ axis }}.index < sizes_at({{ axis }}u);
        weight = factor(multiply(weight, number(side{{ axis }}.weight)));
{% endfor %}
        if inside {
            sample = add(sample, multiply(weight, b_number(at.y + source)));
        }
    }
    if {% for axis in range(rank) %}span{{ axis }}.is_lost{{ " || " if not loop.last }}{% endfor %} {
        sample = number(not_a_number());
    }
{% if has_mask %}
    sample = multiply(factor(sample), number(mask_get(field * params.pixels + marks.x)));
{% endif %}
    return multiply(a_number(at.x), factor(sample));
}

// A result that is multiplied again, and so is watched as an operand is.
fn factor(value: Number) -> Number { return {{ "number(value)" if watches else "value" }}; }

struct Side {
    index: u32,  // wraps round before the axis's start
    weight: Real,
}

// The two pixels that a tap lies between.
struct Span {
    near: Side,
    far: Side,
    is_lost: bool,  // the offset is NaN
}

// Only the offset is split into a whole part and a fraction. That is exact, and adding it to the index would round.
fn span_round(index: u32, offset: Real) -> Span {
    if exponent_field(offset) >= BIAS + 31 {
        let nowhere = Side(0xffffffffu, Real());
        return Span(nowhere, nowhere, !is_finite(offset) && !is_zero(with_field(offset, 0)));
    }
    let whole = i32(offset);
    let rest = select(offset - Real(whole), offset, whole == 0);
    let fraction = real_from(high_word(rest) & 0x7fffffffu, low_word(rest));
    let near = index + bitcast<u32>(whole);
    let far = select(near + 1u, near - 1u, sign_of(rest) != 0u && !is_zero(rest));
    return Span(Side(near, Real(1) - fraction), Side(far, fraction), false);
}

fn side_of(span: Span, far: bool) -> Side {
    return Side(select(span.near.index, span.far.index, far), select(span.near.weight, span.far.weight, far));
}
