{# x is [planes, sizes...] and y is [planes, windows...]. A box is the part of a window that lies on x. #}
#import lib/real.wgsl, lib/wide.wgsl
struct Box {
    base: u32,
    counts: Counts,
    starts: Counts,  // of the window, in the padded axis
}

fn locate(output: u32) -> Box {
    let place = y_indices(output);
    var box = Box(place[0] * x_stride(0u), Counts(), Counts());
{% for axis in range(rank) %}
    {
        let start = place[{{ axis + 1 }}] * strides_at({{ axis }}u);
        let first = taps_before({{ axis }}u, start, before_at({{ axis }}u));
        box.starts[{{ axis }}] = start;
        box.counts[{{ axis }}] = taps_before({{ axis }}u, start, before_at({{ axis }}u) + x_shape({{ axis + 1 }}u)) - first;
        box.base += (start + first * dilations_at({{ axis }}u) - before_at({{ axis }}u)) * x_stride({{ axis + 1 }}u);
    }
{% endfor %}
    return box;
}

// How many taps of the window at `start` come before `limit`.
fn taps_before(axis: u32, start: u32, limit: u32) -> u32 {
    var taps = max(limit, start) - start;
    if dilations_at(axis) > 1u && taps > 0u {
        taps = (taps - 1u) / dilations_at(axis) + 1u;
    }
    return min(taps, kernel_at(axis));
}

fn tap_offset(box: Box, axis: u32, tap: u32) -> u32 { return tap * dilations_at(axis) * x_stride(axis + 1u); }

// Padding may count, but never the part of a window that ceil_mode lets hang over it.
fn divisor(box: Box) -> Wide {
    var cells = Real(1);
{% for axis in range(rank) %}
    cells *= Real(select(box.counts[{{ axis }}], taps_before({{ axis }}u, box.starts[{{ axis }}], padded_at({{ axis }}u)), params.counts_padding != 0u));
{% endfor %}
    return scaled(cells, 0);
}

// The binding's view has x's shape, and the strides of the storage order. A window of padding alone gets -1.
fn store_position(output: u32, at: u32) {
    positions_set(output, select(vec2(positions_offset(positions_indices(at)), 0u), vec2(SKIPPED), at == SKIPPED));
}
