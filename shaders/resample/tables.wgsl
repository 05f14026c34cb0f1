{# Boxes whose taps are listed: `cells` has each one's offset in x, and `weights` its weight. An axis of a box is one row. #}
struct Box {
    base: u32,
    counts: Counts,
    rows: Counts,  // where each axis's row starts
}

fn tap_offset(box: Box, axis: u32, tap: u32) -> u32 { return cells_get(box.rows[axis] + tap); }
fn tap_weight(box: Box, axis: u32, tap: u32) -> {{ weight_type }} { return weights_get(box.rows[axis] + tap); }

fn is_filled(box: Box) -> bool {
    return {% for axis in range(rank) %}(tap_offset(box, {{ axis }}u, 0u) == FILLED){{ " | " if not loop.last }}{% endfor %};
}
