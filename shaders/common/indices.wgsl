{# For a kernel that binds `indices`, of `index_bits` bits, and the atomic flag `bad_index`. #}
#import lib/integer.wgsl
const NOWHERE = 0xffffffffu;

// Index i as a position on an axis of this size. One that is out of range is reported to the host.
fn position(i: u32, size: u32) -> u32 {
{% if index_bits == 64 %}
    let index = indices_bits(i);
{% else %}
    let index = vec2(indices_bits(i), bitcast<u32>(indices_get(i) >> 31u));
{% endif %}
    let wrapped = add64(index, vec2(select(0u, size, index.y == 0xffffffffu), 0u));
    if wrapped.y == 0u && wrapped.x < size {
        return wrapped.x;
    }
    bad_index_atomic_max(0u, ~i);
    return NOWHERE;
}

// Tuple i of the indices as a row-major position among axes whose sizes are the uniform `dims`.
fn tuple_position(i: u32) -> u32 {
    var slot = 0u;
    for (var axis = 0u; axis < dims_length; axis++) {
        let along = position(i * dims_length + axis, dims_at(axis));
        if along == NOWHERE {
            return NOWHERE;
        }
        slot = slot * dims_at(axis) + along;
    }
    return slot;
}

// Index i, an int64 that must be from 0 to `most`. Any other is reported, and counts as 0.
fn index_up_to(i: u32, most: u32) -> u32 {
    let index = indices_bits(i);
    if index.y == 0u && index.x <= most {
        return index.x;
    }
    bad_index_atomic_max(0u, ~i);
    return 0u;
}
