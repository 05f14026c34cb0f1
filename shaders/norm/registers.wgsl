{# How fused.wgsl holds a row: four elements at a time, neighbours if the row is aligned and else a team apart. #}
{% from "teams.wgsl" import team_fold %}
{% macro four(expression) %}Four({% for c in "xyzw" %}{{ expression | replace("#", c) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}
{% if aligned %}
fn columns(turn: u32, lane: u32) -> vec4<u32> { return 4u * (turn * LANES + lane) + vec4(0u, 1u, 2u, 3u); }
fn in_row(k: vec4<u32>) -> vec4<bool> { return vec4(k.x < params.count); }

fn load(base: u32, k: vec4<u32>, padding: Real) -> Four {
    return select(Four(padding), x_get4((base + min(k.x, params.count - 4u)) / 4u), in_row(k));
}

fn store(base: u32, k: vec4<u32>, x: Four, row: Scaling) {
    if k.x < params.count {
        let i = base + k.x;
        y_set4(i / 4u, normalised4(x, row, scale_for4(i, k.x), bias_for4(i, k.x)));
    }
}
{% else %}
fn columns(turn: u32, lane: u32) -> vec4<u32> { return (4u * turn + vec4(0u, 1u, 2u, 3u)) * LANES + lane; }
fn in_row(k: vec4<u32>) -> vec4<bool> { return k < vec4(params.count); }

fn load(base: u32, k: vec4<u32>, padding: Real) -> Four {
    let i = base + min(k, vec4(params.count - 1u));
    return select(Four(padding), {{ four("x_get(i.#)") }}, in_row(k));
}

fn store(base: u32, wanted: vec4<u32>, x: Four, row: Scaling) {
    let k = min(wanted, vec4(params.count - 1u));
    let i = base + k;
    let scale = {{ four("scale_for(i.#, k.#)") }};
    let bias = {{ four("bias_for(i.#, k.#)") }};
    let values = normalised4(select(Four(x.x), x, in_row(wanted)), row, scale, bias);
  {% for c in "xyzw" %}
    if wanted.{{ c }} < params.count { y_set(i.{{ c }}, values.{{ c }}); }
  {% endfor %}
}
{% endif %}

fn largest_size(x: Four) -> u32 {
    let sizes = vec4(high_word(x.x), high_word(x.y), high_word(x.z), high_word(x.w)) & vec4(0x7fffffffu);
    return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
}

// x / 2^exponent. Subnormals count only in a row that is tiny throughout.
fn rescaled(x: Four, exponent: i32) -> Four {
    if exponent < -PLAIN_RANGE {
        return {{ four("scale_up(x.#, -exponent)") }};
    }
    return x * power_of_two(-exponent);
}

fn total(x: Four) -> Real { return (x.x + x.y) + (x.z + x.w); }
fn term(x: Four) -> Four { return {{ "abs(x)" if measure == "magnitudes" else "x * x" }}; }

fn deviation_sums(deviations: Four, k: vec4<u32>) -> vec2<Real> {
    let live = select(Four(), deviations, in_row(k));
    return vec2(total(live), total(live * live));
}

{{ team_fold("team_max", "u32", "max(a, b)", lanes) }}
{{ team_fold("team_sum", "Real", "a + b", lanes) }}
{{ team_fold("team_sums", "vec2<Real>", "a + b", lanes) }}
