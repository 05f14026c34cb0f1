{# y is [rois, channels, rows, columns]. A box is a bin of whole pixels, cut to the image. #}
struct Box {
    base: u32,
    counts: Counts,
}

fn locate(output: u32) -> Box {
    let place = y_indices(output);
    let image = roi_entry(5u * place[0]);
    if (bitcast<u32>(image) & 0x7fffffffu) >= 0x7f800000u || image <= -1.0 || image >= f32(x_shape(0u)) {
        bad_index_atomic_max(0u, ~(5u * place[0]));
        return Box();
    }
    let rows = bin_pixels(place[0], 0u, place[2]);
    let columns = bin_pixels(place[0], 1u, place[3]);
    let base = u32(i32(image)) * x_stride(0u) + place[1] * x_stride(1u) + rows.x * x_stride(2u) + columns.x;
    return Box(base, Counts(rows.y - rows.x, columns.y - columns.x));
}

{% if T.bits == 64 %}
// Cut to a float32 on its bits, since nothing else here needs float64 arithmetic.
fn roi_entry(at: u32) -> f32 {
    let bits = rois_bits(at);
    let field = clamp((bits.y >> 20u) & 0x7ffu, 896u, 1151u) - 896u;
    return bitcast<f32>((bits.y & 0x80000000u) | (field << 23u) | ((bits.y & 0xfffffu) << 3u) | (bits.x >> 29u));
}
{% else %}
fn roi_entry(at: u32) -> f32 { return rois_get(at); }
{% endif %}

// The nearest pixel, with halves rounded away from zero.
fn corner(at: u32) -> i32 {
    let bits = bitcast<u32>(roi_entry(at) * params.scale);
    if (bits & 0x7fffffffu) > bitcast<u32>({{ farthest }}f) {
        bad_corner_atomic_max(0u, ~at);
        return 0;
    }
    let size = (i32(2.0 * bitcast<f32>(bits & 0x7fffffffu)) + 1) / 2;
    return select(size, -size, bits >= 0x80000000u);
}

// A bin's first pixel and the one after its last, in exact integers.
fn bin_pixels(roi: u32, axis: u32, bin: u32) -> vec2<u32> {
    let start = corner(5u * roi + 2u - axis);
    let extent = u32(max(corner(5u * roi + 4u - axis) - start + 1, 1));
    let bins = y_shape(axis + 2u);
    let edges = vec2(bin, bin + 1u);
    let ends = edges * (extent / bins) + (edges * (extent % bins) + vec2(0u, bins - 1u)) / bins;
    return vec2<u32>(clamp(start + vec2<i32>(ends), vec2(0), vec2(i32(x_shape(axis + 2u)))));
}

fn tap_offset(box: Box, axis: u32, tap: u32) -> u32 { return tap * x_stride(axis + 2u); }
fn is_filled(box: Box) -> bool { return box.counts[0] == 0u || box.counts[1] == 0u; }
