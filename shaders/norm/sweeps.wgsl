{# What fused.wgsl does to each four elements. #}
#import norm/parameters.wgsl, common/registers.wgsl, norm/scaling.wgsl, lib/grid.wgsl, lib/real.wgsl
#import lib/split.wgsl, lib/wide.wgsl
{% from "common/teams.wgsl" import team_fold %}
{% macro four(expression) %}Four({% for c in "xyzw" %}{{ expression | replace("#", c) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}
// A row that is tiny throughout is first multiplied by 2^BOOST, which makes its subnormals normal.
const BOOST = 64;
fn boosted(x: Four) -> Four { return {{ four("scale_up(x.#, BOOST)") }}; }
fn first_of(run: Run) -> Real { return {{ "x_get4(run.base / 4u).x" if aligned else "x_get(run.base)" }}; }
fn term(x: Four) -> Four { return {{ "abs(x)" if measure == "magnitudes" else "x * x" }}; }

fn deviation_sums(deviations: Four, is_live: vec4<bool>) -> vec2<Real> {
    let live = select(Four(), deviations, is_live);
    return vec2(sum4(live), sum4(live * live));
}

// For a row whose registers hold it times 2^boost.
fn scaling_in_units(acc: Acc, boost: i32) -> Scaling {
{% if divisor == "root" and T.name == "float32" %}
    // Every thread works this out, which with wide numbers costs as much as its share of a short row.
    let unit = power_of_two(clamp(acc.exponent, -PLAIN_RANGE, PLAIN_RANGE));
    let padded = acc.spread / Real(params.count) * unit * unit + real_from(params.epsilon.x, 0u);
    if abs(acc.exponent) < PLAIN_RANGE && is_moderate(padded) && sign_of(padded) == 0u {
        let rough = inverseSqrt(padded);
        let plain = fma(0.5 * rough, opaque(fma(-opaque(padded * rough), rough, 1.0)), rough);
        let wide = scaled(plain, 0);
        return Scaling(acc.pivot * unit, acc.offset * unit, plain, acc.pivot, acc.offset, wide.mantissa, acc.exponent, wide.exponent);
    }
{% endif %}
    let inverse = inverse_of(spread_of(acc));
    var held = acc;
    held.exponent += boost;
    return scaling_of(held, Wide(inverse.mantissa, inverse.exponent - boost));
}

fn rewrite(run: Run, iteration: u32, lane: u32, x: Four, row: Scaling) {
    let k = safe_columns(run, iteration, lane);
{% if aligned %}
    let scale = scale_for4(run.base + k.x, k.x);
    let bias = bias_for4(run.base + k.x, k.x);
{% else %}
    let scale = {{ four("scale_for(run.base + k.#, k.#)") }};
    let bias = {{ four("bias_for(run.base + k.#, k.#)") }};
{% endif %}
    store(run, iteration, lane, normalised4(x, row, scale, bias));
}

{{ team_fold("team_max", "u32", "max(a, b)", lanes, shuffles) }}
{{ team_fold("team_sum", "Real", "a + b", lanes, shuffles) }}
{{ team_fold("team_sums", "vec2<Real>", "a + b", lanes, shuffles) }}
