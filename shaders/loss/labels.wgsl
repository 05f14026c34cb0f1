#import common/indices.wgsl, lib/real.wgsl
// Target i's class, or NOWHERE if it is to be ignored or is out of range.
fn label_of(i: u32) -> u32 {
{% if index_bits == 64 %}
    let label = indices_bits(i);
{% else %}
    let label = vec2(indices_bits(i), bitcast<u32>(indices_get(i) >> 31u));
{% endif %}
    if params.ignores != 0u && all(label == params.ignored) {
        return NOWHERE;
    }
    // Unlike an index, a class does not count back from the end.
    return position(i, select(0u, params.classes, label.y == 0u));
}

fn class_offset(i: u32, label: u32) -> u32 {
    return (i / params.inner * params.classes + label) * params.inner + i % params.inner;
}

fn weight_of(label: u32) -> Real { return {{ "weights_get(label)" if weighted else "Real(1)" }}; }
