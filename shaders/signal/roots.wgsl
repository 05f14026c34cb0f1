#import signal/complex.wgsl, lib/grid.wgsl
{% if chirp %}
// The chirp e^(-pi i k^2 / n), with k^2 reduced exactly.
{% else %}
// The n-th roots of unity, e^(-2 pi i k / n).
{% endif %}

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let k = flat_thread(thread);
    if k >= params.length {
        return;
    }
{% if chirp %}
    let period = 2u * params.length;
    var square = 0u;
    for (var bit = 1u << 30u; bit > 0u; bit /= 2u) {
        square = (2u * square + select(0u, k, (k & bit) != 0u)) % period;
    }
    table[k].z = unit_root(square, period);
{% else %}
    table[k].z = unit_root(k, params.length);
{% endif %}
}
