#import common/boxes/plain_first.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// Each coordinate is a row of theta times the point's homogeneous position. y is [batch, sizes..., coordinates].

const WORKGROUP = {{ workgroup }}u;
const RANK = {{ rank }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let place = y_indices(i);
    var total = transformed(place, false);
{% if naive %}
    y_set(i, total.value);
{% else %}
    if is_doubtful(total) {
        total = transformed(place, true);
    }
    y_set(i, narrow(to_wide(total)));
{% endif %}
}

fn transformed(place: y_Indices, careful: bool) -> Acc {
    let row = (place[0] * RANK + place[RANK + 1u]) * (RANK + 1u);
    var total = empty();
{% for column in range(rank) %}
    total = merge(total, weigh(position(place[{{ rank - column }}], y_shape({{ rank - column }}u)), lift(theta_get(row + {{ column }}u), careful), careful), careful);
{% endfor %}
    return merge(total, lift(theta_get(row + RANK), careful), careful);
}

// From -1 to 1 along the axis. An axis of one point has it at -1 if corners are aligned.
fn position(index: u32, size: u32) -> Real {
    let span = Real(max(size - params.aligned, 1u));
{% if naive %}
    return -1.0 + (Real(index) + Real(1u - params.aligned) * 0.5) * (2.0 / span);
{% else %}
    let twice = i32(2u * index + 1u - params.aligned - max(size - params.aligned, 1u));
    return narrow(wide_divide(scaled(Real(twice), 0), scaled(span, 0)));
{% endif %}
}
