#import signal/complex.wgsl, lib/circle.wgsl, lib/grid.wgsl, lib/real.wgsl
{% if naive %}
// A cosine window by its textbook formula, which cancels near the ends.
{% else %}
// A cosine window, written in the squared sine and cosine of half its angle. Nothing cancels, so the
// small values near the ends keep their digits, and the two halves mirror each other exactly.
{% endif %}

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let edge = real_from(params.edge.x, params.edge.y);
    let peak = real_from(params.peak.x, params.peak.y);
    let ripple = real_from(params.ripple.x, params.ripple.y);
{% if naive %}
    let turns = Real(i) / Real(params.period);
    y_set(i, (peak + edge) / 2.0 - ripple - (peak - edge) / 2.0 * sin_cos_turns(turns).y + ripple * sin_cos_turns(2.0 * turns).y);
{% else %}
    let half = unit_root(min(i, params.period - i), 2u * params.period);
    let squares = half * half;
    let value = edge * squares.x + squares.y * (peak - 8.0 * ripple * squares.x);
    y_set(i, select(value, not_a_number(), params.period == 0u));
{% endif %}
}
