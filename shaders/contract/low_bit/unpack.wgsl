#import contract/low_bit/weights.wgsl, lib/grid.wgsl, lib/real.wgsl
// Writes each weight as a float32, with a row for each column of the product.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < values_size() {
        values_set(i, weight_at(i / params.K, i % params.K));
    }
}

fn weight_at(column: u32, k: u32) -> f32 {
{% if zeros != "floats" and not has_levels %}
    // A whole number times a normal scale cannot be flushed.
    if exponent_field(scale_of(column, k / BLOCK)) != 0 {
        return plain_weight(column, k);
    }
{% endif %}
    return weight_of(column, k);
}
