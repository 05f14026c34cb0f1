#import common/registers.wgsl, norm/scaling.wgsl, norm/sweeps.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/split.wgsl
#import lib/wide.wgsl
{% from "common/teams.wgsl" import team_main %}
{% set centres = measure == "deviations" %}
{% set each = range(vec4s) %}
// {{ op }} in one pass over memory. A team of LANES threads holds a row in registers.
// A sweep for the row's largest size gives units in which no square leaves the range.
{% if centres %}
// The next finds a rough mean, and the last sums the deviations from that and their squares.
{% else %}
// The next sums the {{ measure }}.
{% endif %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;

{{ team_main(shuffles) }}
    // A team past the last row repeats it. It cannot return: a barrier needs everyone.
    let slot = flat_thread(thread) / LANES;
    let run = Run(min(slot, params.rows - 1u) * params.count, params.count);
    let lane = thread.local % LANES;
    var padding = {{ "first_of(run)" if centres else "Real()" }};
{% for q in each %}
    var x{{ q }} = load(run, {{ q }}u, lane, padding);
{% endfor %}

{% if all_halves %}
    // No float16's square leaves the range, so its own units do.
    let boost = 0;
    let exponent = 0;
{% else %}
    var size = 0u;
{% for q in each %}
    size = max(size, largest_size(x{{ q }}));
{% endfor %}
    let top = i32(team_max(size, thread.local) >> FIELD_SHIFT) - BIAS;
    let boost = select(0, BOOST, top < BOOST - BIAS);
    if boost != 0 {
        padding = scale_up(padding, BOOST);
{% for q in each %}
        x{{ q }} = boosted(x{{ q }});
{% endfor %}
    }
    let exponent = min(top + boost, BIAS - 1);
{% endif %}
    let unit = power_of_two(-exponent);

{% if centres %}
    // Measured from the first element, so that a constant row's mean is exact.
    let start = opaque(select(Real(), padding * unit, is_finite(padding)));
    var gaps = Four();
  {% for q in each %}
    gaps += fma(x{{ q }}, Four(unit), Four(-start));
  {% endfor %}
    let pivot = opaque(start + team_sum(sum4(gaps), thread.local) / Real(run.count));

    var sums = vec2<Real>();
  {% for q in each %}
    sums += deviation_sums(fma(x{{ q }}, Four(unit), Four(-pivot)), is_in(run, {{ q }}u, lane));
  {% endfor %}
    sums = team_sums(sums, thread.local);
    // The deviations' own mean is what the rough mean lacks.
    let offset = select(Real(), sums.x / Real(run.count), is_finite(pivot));
    var acc = Acc(pivot, offset, abs(sums.y - sums.x * offset), exponent - boost, run.count);
{% else %}
    var terms = Four();
  {% for q in each %}
    terms += term(x{{ q }} * unit);
  {% endfor %}
    var acc = Acc(0.0, 0.0, team_sum(sum4(terms), thread.local), exponent - boost, run.count);
{% endif %}
    if slot >= params.rows {
        return;
    }
{% if keeps_moments %}
    if lane == 0u {
        moments[slot] = acc;
    }
{% endif %}

    let row = scaling_in_units(acc, boost);
{% for q in each %}
    rewrite(run, {{ q }}u, lane, x{{ q }}, row);
  {% if keeps_total %}
    keep_total(run, {{ q }}u, lane);
  {% endif %}
{% endfor %}
}
