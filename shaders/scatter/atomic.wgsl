#import common/indices.wgsl, scatter/destination.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// {{ op }} with reduction "{{ reduction }}": a thread for each updated element, writing through an atomic output.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= updates_size() {
        return;
    }
    let slot = destination(i / params.width);
    if slot == NOWHERE {
        return;
    }
    let at = slot * params.width + i % params.width;
{% if method == "native" %}
    y_atomic_{{ reduction }}(at, updates_get(i));
}
{% elif method == "exchange" %}
    // WGSL has no atomic for this, so retry until no other thread came between the read and the write.
    let update = lift(updates_bits(i), 0u);
    loop {
        let old = y_atomic_load(at);
        let merged = finish(merge(lift(old, 0u), update), 0u);
        if merged == old || y_compare_exchange(at, old, merged) {
            break;
        }
    }
}
{% elif reduction == "add" %}
    // y holds an accumulator for each element, so the result is rounded to its dtype only once.
    let update = lift(updates_bits(i), 0u);
    add_float(3u * at, update.small);
    add_float(3u * at + 1u, update.medium);
    add_float(3u * at + 2u, update.large);
}

// WGSL has no float atomics, so retry until no other thread came between the read and the write.
fn add_float(word: u32, value: f32) {
    while !is_zero(value) {
        let old = y_atomic_load(word);
        if y_compare_exchange(word, old, bitcast<u32>(bitcast<f32>(old) + value)) {
            break;
        }
    }
}
{% else %}
    // y holds a mantissa and an exponent for each element. The mantissa is stored XOR 1.0, so that
    // zeroed memory is an empty product. Whoever changes it adds to the exponent.
    let update = widen(updates_get(i));
    loop {
        let old = y_atomic_load(2u * at);
        let product = wide_multiply(Wide(bitcast<f32>(old ^ 0x3f800000u), 0), update);
        if y_compare_exchange(2u * at, old, bitcast<u32>(product.mantissa) ^ 0x3f800000u) {
            y_atomic_add(2u * at + 1u, bitcast<u32>(product.exponent));
            break;
        }
    }
}
{% endif %}
