{# The data is [slots, width] and the updates are [count, width]; this finds each update's slot. #}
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

fn destination(update: u32) -> u32 {
{% if op == "ScatterND" %}
    var slot = 0u;
    for (var axis = 0u; axis < dims_length; axis++) {
        let along = position(update * dims_length + axis, dims_at(axis));
        if along == NOWHERE {
            return NOWHERE;
        }
        slot = slot * dims_at(axis) + along;
    }
    return slot;
{% else %}
    // The binding's view has the data's strides, and 0 on the scattered axis.
    let along = position(update, params.axis_size);
    return select(indices_offset(indices_indices(update)) + along * params.axis_stride, NOWHERE, along == NOWHERE);
{% endif %}
}
