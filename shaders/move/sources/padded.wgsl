const OUTSIDE = 0xffffffffu;

// The place along an axis of x that place k of y copies.
fn unpadded(axis: u32, k: u32) -> u32 {
    let before = befores_at(axis);
    let size = sizes_at(axis);
    if k - before < size {
        return k - before;
    }
{% if mode == "constant" %}
    return OUTSIDE;
{% elif mode == "edge" %}
    return select(size - 1u, 0u, k < before);
{% elif mode == "wrap" %}
    return select((k - before) % size, size - 1u - (before - 1u - k) % size, k < before);
{% else %}
    let period = max(2u * size - 2u, 1u);
    let phase = select(k - before, before - k, k < before) % period;
    return min(phase, period - phase);
{% endif %}
}

// x's view has y's outer sizes and x's strides.
fn locate(row: u32) -> u32 {
    var indices = x_indices(row);
    var outside = false;
    for (var axis = 0u; axis < x_rank; axis++) {
        indices[axis] = unpadded(axis, indices[axis]);
        outside |= indices[axis] == OUTSIDE;
    }
    return select(params.start + x_offset(indices), OUTSIDE, outside);
}

fn fetch(start: u32, column: u32) -> Item {
    let along = unpadded(x_rank, column);
{% if mode == "constant" %}
    if start == OUTSIDE || along == OUTSIDE {
        return fill_bits{{ v4 }}(0u);
    }
{% endif %}
    return x_bits{{ v4 }}(start + along);
}
