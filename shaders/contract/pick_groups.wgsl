#import common/indices.wgsl, lib/grid.wgsl
// Checks the group that each row of GroupedMatMul's output names, and gives the row that group's bias.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    let row = i / params.N;
    if row >= groups_size() {
        return;
    }
    // A negative index does not count from the end here.
    let is_negative = indices_bits(row){{ ".y" if index_bits == 64 }} >= 0x80000000u;
    let found = position(row, select(params.group_count, 0u, is_negative));
    let group = select(found, 0u, found == NOWHERE);
    if i % params.N == 0u {
        groups_set(row, group);
    }
{% if adds_bias %}
    picked_set_bits(i, bias_bits(group * params.N + i % params.N));
{% endif %}
}
