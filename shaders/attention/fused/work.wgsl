{# For kernels whose workgroups each take ROWS queries past a split of the keys, KEYS at a time. #}
#import attention/fused/plain.wgsl, lib/grid.wgsl
struct Work {
    key_head: u32,
    rank: u32,  // among that head's workgroups
    corner: u32,  // the first row
    split: u32,
    earliest: Query,
    latest: Query,
    first: u32,  // of the keys
    end: u32,
}

fn work_of(grid: Grid) -> Work {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let key_head = group % params.key_heads;
    let rank = group / params.key_heads;
    // Under a causal mask the last rows have the most to do, so they start first.
    let corner = (params.tiles - 1u - min(rank / params.splits, params.tiles - 1u)) * ROWS;
    let earliest = row_of(key_head, corner);
    let latest = row_of(key_head, min(corner + ROWS, params.rows) - 1u);
    let visible = visible_keys(earliest, latest);
    let span = (visible.y - visible.x + params.splits * KEYS - 1u) / (params.splits * KEYS) * KEYS;
    let first = visible.x + rank % params.splits * span;
    return Work(key_head, rank, corner, rank % params.splits, earliest, latest, first, min(first + span, visible.y));
}

// The first key that these rows must visit, and the end of those.
fn visible_keys(earliest: Query, latest: Query) -> vec2<u32> {
{% if mask == "added" %}
    return vec2(0u, params.keys);  // a NaN anywhere in the mask counts
{% else %}
    let ends = vec2<u32>(clamp(vec2(earliest.first, latest.end), vec2(0), vec2(i32(params.keys))));
    return vec2(min(ends.x, ends.y), ends.y);
{% endif %}
}

fn is_all_open(work: Work, start: u32) -> bool {
    return {{ "false" if mask else "i32(start) >= work.latest.first && i32(start + KEYS) <= work.earliest.end" }};
}

fn store(key_head: u32, row: u32, split: u32, column: u32, sums: Vec4, row_max: f32, row_sum: f32) {
    if (row < params.rows) & (column < VALUE_VEC4S) {
{% if is_split %}
        let at = part_place(row_of(key_head, row), split);
        parts_set4(at + column, sums);
        if column == 0u {
            parts_set4(at + VALUE_VEC4S, Vec4(row_max, row_sum, 0.0, 0.0));
        }
{% else %}
        let mean = lifted_mean(sums, row_sum);
        needs_fallback |= any((mean != Vec4()) & (abs(mean) < Vec4(0x1p-60f)));  // the result is all but subnormal
        y_set4(y_place(row_of(key_head, row)) + column, mean * 0x1p-64f);
{% endif %}
    }
}
