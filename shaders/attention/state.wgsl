#import attention/numbers.wgsl, lib/grid.wgsl
// Moves LinearAttention's state {{ "into" if direction == "in" else "out of" }} the form that the recurrence works on, where each column is contiguous.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < params.columns * params.key_size {
{% if direction == "in" %}
        keep(i, number({{ "matrices_get_at(matrices_indices(i))" if has_matrices else "0.0" }}));
{% else %}
        matrices_set_at(matrices_indices(i), stored(held(i)));
{% endif %}
    }
}
