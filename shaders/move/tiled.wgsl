// Transposes through workgroup memory: a tile is read along x's rows and written along y's.
// The views of x and y hold the other axes.

const WORKGROUP = {{ workgroup }}u;
const TALL = {{ tall }}u; // elements along a row of y
const WIDE = {{ wide }}u; // elements along a row of x

// The spare column spreads a column's elements over the memory banks.
var<workgroup> tile: array<array<Bits, WIDE + 1u>, TALL>;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let group = grid.group.y * grid.groups.x + grid.group.x;
    if group >= params.tiles {
        return;
    }
    let corner = tile_corner(group);
    // Threads past an edge read the edge again, so that no branch keeps the loads from overlapping.
    let column = corner.x + min(corner.left + local % WIDE, params.width - 1u);
{% set turns = range(tall * wide // workgroup) %}
{% for k in turns %}
    let bits{{ k }} = x_bits(column + min(corner.top + local / WIDE + {{ k * workgroup // wide }}u, params.height - 1u) * params.x_pitch);
{% endfor %}
{% for k in turns %}
    tile[local / WIDE + {{ k * workgroup // wide }}u][local % WIDE] = bits{{ k }};
{% endfor %}
    workgroupBarrier();
{% for k in turns %}
    store(corner, local % TALL, local / TALL + {{ k * workgroup // tall }}u);
{% endfor %}
}

fn store(corner: Corner, down: u32, across: u32) {
    if corner.top + down < params.height && corner.left + across < params.width {
        y_set_bits(corner.y + (corner.left + across) * params.y_pitch + corner.top + down, tile[down][across]);
    }
}
