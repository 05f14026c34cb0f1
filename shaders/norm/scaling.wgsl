{# From a row's statistics to y = (x - mean) * inverse * scale + bias. #}
#import common/registers.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
fn epsilon() -> Wide { return widen(real_from(params.epsilon.x, params.epsilon.y)); }

fn mean_of(acc: Acc) -> Wide {
    return scaled(select(acc.pivot + acc.offset, not_a_number(), params.count == 0u), acc.exponent);
}

fn spread_of(acc: Acc) -> Wide {
    let sum = scaled(acc.spread, {{ "2 * " if measure != "magnitudes" }}acc.exponent);
    return {{ "sum" if divisor in ("l1", "l2") else "wide_divide(sum, scaled(Real(params.count), 0))" }};
}

fn inverse_of(spread: Wide) -> Wide {
{% if divisor == "root" %}
    let padded = wide_add(spread, epsilon());
    if sign_of(padded.mantissa) != 0u && !is_zero(padded.mantissa) {
        return Wide(not_a_number(), 0);
    }
    return wide_divide(Wide(1.0, 0), wide_sqrt(padded));
{% elif divisor == "deviation" %}
    return wide_divide(Wide(1.0, 0), wide_add(wide_sqrt(spread), epsilon()));
{% else %}
    if is_zero(spread.mantissa) {
        return spread;
    }
    return wide_divide(Wide(1.0, 0), {{ "wide_sqrt(spread)" if divisor == "l2" else "spread" }});
{% endif %}
}

// Between these powers of two, what a driver flushes on the way cannot show in a result.
const PLAIN_RANGE = 40;

fn scaling_of(acc: Acc, inverse: Wide) -> Scaling {
    let plain_inverse = select(not_a_number(), narrow(inverse), abs(inverse.exponent) < PLAIN_RANGE);
    return Scaling(
        narrow(scaled(acc.pivot, acc.exponent)), narrow(scaled(acc.offset, acc.exponent)), plain_inverse,
        acc.pivot, acc.offset, inverse.mantissa, acc.exponent, inverse.exponent,
    );
}

fn is_moderate(x: Real) -> bool {
    let size = high_word(x) & 0x7fffffffu;
    return size - (u32(BIAS - PLAIN_RANGE) << FIELD_SHIFT) < (u32(2 * PLAIN_RANGE) << FIELD_SHIFT);
}

struct Attempt {
    value: Real,
    is_sound: bool,
}

// In plain floats, which nearly always do.
fn attempt(x: Real, row: Scaling, scale: Real, bias: Real) -> Attempt {
    let factor = row.plain_inverse * scale;
{% if measure == "deviations" %}
    let value = fma(opaque(x - row.plain_pivot) - row.plain_offset, factor, bias);
{% else %}
    let value = x * factor;
{% endif %}
{% if all_halves %}
    return Attempt(value, is_moderate(row.plain_inverse));  // float16 is too narrow to reach float32's ends
{% else %}
    return Attempt(value, is_moderate(factor) & (is_moderate(value){{ " | is_zero(x)" if measure != "deviations" }}));
{% endif %}
}

fn with_wide_range(x: Real, row: Scaling, scale: Real, bias: Real) -> Real {
    let factor = wide_multiply(Wide(row.inverse, row.inverse_exponent), widen(scale));
{% if measure == "deviations" %}
    let centred = wide_add(wide_add(widen(x), scaled(-row.pivot, row.exponent)), scaled(-row.offset, row.exponent));
    return narrow(wide_add(wide_multiply(centred, factor), widen(bias)));
{% else %}
    return narrow(wide_multiply(widen(x), factor));
{% endif %}
}

fn normalised(x: Real, row: Scaling, scale: Real, bias: Real) -> Real {
    let quick = attempt(x, row, scale, bias);
    if quick.is_sound {
        return quick.value;
    }
    return with_wide_range(x, row, scale, bias);
}

fn normalised4(x: Four, row: Scaling, scale: Four, bias: Four) -> Four {
{% for c in "xyzw" %}
    let quick_{{ c }} = attempt(x.{{ c }}, row, scale.{{ c }}, bias.{{ c }});
{% endfor %}
    var values = Four(quick_x.value, quick_y.value, quick_z.value, quick_w.value);
    if !(quick_x.is_sound & quick_y.is_sound & quick_z.is_sound & quick_w.is_sound) {
        // An array, since Direct3D's FXC stores to no vector's lane by an index.
        var lanes = array<Real, 4>();
        for (var c = 0u; c < 4u; c++) {
            lanes[c] = with_wide_range(x[c], row, scale[c], bias[c]);
        }
        values = Four(lanes[0], lanes[1], lanes[2], lanes[3]);
    }
    return values;
}
