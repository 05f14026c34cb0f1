#import sort/keys.wgsl, lib/grid.wgsl, lib/naive_values.wgsl, lib/order.wgsl
// Marks the first of each group of equal values in a sorted list.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < x_size() {
        let previous = max(i, 1u) - 1u;
{% if naive %}
        heads_set(i, u32(i == 0u || to_value(x_get(i)) != to_value(x_get(previous))));
{% else %}
        heads_set(i, u32(i == 0u || !same(value_key(x_bits(i)), value_key(x_bits(previous)))));
{% endif %}
    }
}
