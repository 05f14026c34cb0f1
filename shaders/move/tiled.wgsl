#import lib/grid.wgsl, lib/order.wgsl
// Transposes through workgroup memory: a tile is read along x's rows and written along y's.
// The views of x and y hold the other axes.

const WORKGROUP = {{ workgroup }}u;
const TALL = {{ tall }}u; // elements along a row of y
const WIDE = {{ wide }}u; // elements along a row of x

{# Narrow elements need the rows below the tile too, to fill the words that begin in it. #}
{% set rows = tall + (T.bits < 32) * workgroup // wide %}
// The spare column spreads a column's elements over the memory banks.
var<workgroup> tile: array<array<Bits, WIDE + 1u>, {{ rows }}>;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let group = grid.group.y * grid.groups.x + grid.group.x;
    if group >= params.tiles {
        return;
    }
    let corner = tile_corner(group);
    // Threads past an edge read the edge again, so that no branch keeps the loads from overlapping.
    let column = corner.x + min(corner.left + local % WIDE, params.width - 1u);
{% set iterations = range(rows * wide // workgroup) %}
{% for k in iterations %}
    let bits{{ k }} = x_bits(column + min(corner.top + local / WIDE + {{ k * workgroup // wide }}u, params.height - 1u) * params.x_pitch);
{% endfor %}
{% for k in iterations %}
    tile[local / WIDE + {{ k * workgroup // wide }}u][local % WIDE] = bits{{ k }};
{% endfor %}
    workgroupBarrier();
{% if T.bits >= 32 %}
{% for k in iterations %}
    store(corner, local % TALL, local / TALL + {{ k * workgroup // tall }}u);
{% endfor %}
}

fn store(corner: Corner, down: u32, across: u32) {
    if corner.top + down < params.height && corner.left + across < params.width {
        y_set_bits(corner.y + (corner.left + across) * params.y_pitch + corner.top + down, tile[down][across]);
    }
}
{% else %}
    for (var slot = local; slot < WIDE * WORDS; slot += WORKGROUP) {
        store(corner, slot % WORDS, slot / WORDS);
    }
}

const PER_WORD = {{ T.per_word }}u;
const WORDS = TALL / PER_WORD + 1u; // that a tile's part of a row of y can touch

// A tile stores the words that begin in it. Only one that two rows of y share goes element by element.
fn store(corner: Corner, nth_word: u32, across: u32) {
    let start = corner.y + (corner.left + across) * params.y_pitch + corner.top;
    let length = params.height - corner.top;
    let down = nth_word * PER_WORD - start % PER_WORD; // wraps around where the word begins before the tile
    let is_own = down < TALL || (nth_word == 0u && corner.top == 0u);
    if !is_own || corner.left + across >= params.width {
        return;
    }
    if down < length && down + PER_WORD <= length {
        var bits = 0u;
        for (var lane = 0u; lane < PER_WORD; lane++) {
            bits |= tile[down + lane][across] << (lane * {{ T.bits }}u);
        }
        y_set_word(start / PER_WORD + nth_word, bits);
        return;
    }
    for (var lane = 0u; lane < PER_WORD; lane++) {
        if down + lane < length {
            y_set_bits(start + down + lane, tile[down + lane][across]);
        }
    }
}
{% endif %}
