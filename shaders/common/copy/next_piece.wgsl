// Moves a loop on to its next piece of work. The last piece of an axis steps back, so that it is whole too.

@compute @workgroup_size(1)
fn main() {
    for (var back = 1u; back <= corner_size(); back++) {
        let axis = corner_size() - back;
        let last = whole_at(axis) - piece_at(axis);
        if corner_get(axis) < last {
            corner_set(axis, min(corner_get(axis) + piece_at(axis), last));
            return;
        }
        corner_set(axis, 0u);
    }
}
