// {{ op }} in one pass over memory. A team of LANES threads holds a row in registers and sweeps it for
// its largest size, which gives units that keep squares in range; {% if measure == "deviations" %}for a rough mean; for the deviations
// from that, whose sum corrects the mean; {% else %}for its sum of {{ measure }};
// {% endif %}and to write it.
{% set centres = measure == "deviations" %}
{% set each = range(quads) %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // A team past the last row repeats it. It cannot return: a barrier needs everyone.
    let slot = flat_thread(thread) / LANES;
    let base = min(slot, params.rows - 1u) * params.count;
    let lane = thread.local % LANES;
    let padding = {{ ("x_get4(base / 4u).x" if aligned else "x_get(base)") if centres else "Real()" }};
{% for q in each %}
    let x{{ q }} = load(base, columns({{ q }}u, lane), padding);
{% endfor %}

    var size = 0u;
{% for q in each %}
    size = max(size, largest_size(x{{ q }}));
{% endfor %}
    let exponent = clamp(i32(team_max(size, thread.local) >> FIELD_SHIFT) - BIAS, 1 - BIAS, BIAS - 1);

{% if centres %}
    // Measured from the first element, so that a constant row's mean is exact.
    let start = rescaled(Four(select(Real(), padding, is_finite(padding))), exponent).x;
    var gaps = Four();
  {% for q in each %}
    gaps += rescaled(x{{ q }}, exponent) - start;
  {% endfor %}
    let pivot = settled(start + team_sum(total(gaps), thread.local) / Real(params.count));

    var sums = vec2<Real>();
  {% for q in each %}
    sums += deviation_sums(rescaled(x{{ q }}, exponent) - pivot, columns({{ q }}u, lane));
  {% endfor %}
    sums = team_sums(sums, thread.local);
    let offset = select(Real(), sums.x / Real(params.count), is_finite(pivot));
    let acc = Acc(pivot, offset, abs(sums.y - sums.x * offset), exponent, params.count);
{% else %}
    var terms = Four();
  {% for q in each %}
    terms += term(rescaled(x{{ q }}, exponent));
  {% endfor %}
    let acc = Acc(0.0, 0.0, team_sum(total(terms), thread.local), exponent, params.count);
{% endif %}

    if slot < params.rows {
        let row = scaling_of(acc, inverse_of(spread_of(acc)));
{% for q in each %}
        store(base, columns({{ q }}u, lane), x{{ q }}, row);
{% endfor %}
{% if keeps_moments %}
        if lane == 0u {
            moments[slot] = acc;
        }
{% endif %}
    }
}
