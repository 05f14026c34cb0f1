#import norm/parameters.wgsl, norm/scaling.wgsl, lib/grid.wgsl
// {{ op }}, once each row's mean and inverse spread are known: one thread for {{ "four elements" if aligned else "each element" }}.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread){{ " * 4u" if aligned }};
    if i < y_size() {
        let k = rows_offset(rows_indices(i));
        let row = rows[k];
{% if aligned %}
        y_set4(i / 4u, normalised4(x_get4(i / 4u), row, scale_for4(i, k), bias_for4(i, k)));
{% else %}
        y_set(i, normalised(x_get(i), row, scale_for(i, k), bias_for(i, k)));
{% endif %}
    }
}
