#import norm/parameters.wgsl, norm/scaling.wgsl, lib/grid.wgsl
// {{ op }}, once each row's mean and inverse spread are known: one thread for {{ "four elements" if aligned else "each element" }}.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread){{ " * 4u" if aligned }};
    if i < y_size() {
        let row = rows[rows_offset(rows_indices(i))];
{% if aligned %}
        y_set4(i / 4u, normalised4(x_get4(i / 4u), row, scale_for4(i, 0u), bias_for4(i, 0u)));
{% else %}
        y_set(i, normalised(x_get(i), row, scale_for(i, 0u), bias_for(i, 0u)));
{% endif %}
    }
}
