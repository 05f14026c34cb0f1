{# What fused.wgsl does to each four elements. #}
#import norm/parameters.wgsl, common/registers.wgsl, norm/scaling.wgsl, lib/grid.wgsl, lib/real.wgsl
{% from "common/teams.wgsl" import team_fold %}
{% macro four(expression) %}Four({% for c in "xyzw" %}{{ expression | replace("#", c) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}
// A row that is tiny throughout is first multiplied by 2^BOOST, which makes its subnormals normal.
const BOOST = 64;
fn boosted(x: Four) -> Four { return {{ four("scale_up(x.#, BOOST)") }}; }
fn term(x: Four) -> Four { return {{ "abs(x)" if measure == "magnitudes" else "x * x" }}; }

fn deviation_sums(deviations: Four, is_live: vec4<bool>) -> vec2<Real> {
    let live = select(Four(), deviations, is_live);
    return vec2(total(live), total(live * live));
}

fn rewrite(run: Run, wanted: vec4<u32>, x: Four, row: Scaling) {
{% if aligned %}
    let k = min(wanted.x, run.count - 4u);
    let scale = scale_for4(run.base + k, k);
    let bias = bias_for4(run.base + k, k);
{% else %}
    let k = min(wanted, vec4(run.count - 1u));
    let scale = {{ four("scale_for(run.base + k.#, k.#)") }};
    let bias = {{ four("bias_for(run.base + k.#, k.#)") }};
{% endif %}
    store(run, wanted, normalised4(x, row, scale, bias));
}

{{ team_fold("team_max", "u32", "max(a, b)", lanes, shuffles) }}
{{ team_fold("team_sum", "Real", "a + b", lanes, shuffles) }}
{{ team_fold("team_sums", "vec2<Real>", "a + b", lanes, shuffles) }}
