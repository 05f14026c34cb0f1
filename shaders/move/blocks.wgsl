#import lib/grid.wgsl
// Transposes in registers: a thread loads four vec4s from four rows of x, and stores them turned to four rows of y.
// All sizes count vec4s. The views of x and y hold the other axes.

const WORKGROUP = {{ workgroup }}u;
const TALL = {{ tall // 4 }}u; // threads along a row of y
const WIDE = {{ wide // 4 }}u; // threads along a row of x

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let tile = flat_thread(thread) / (TALL * WIDE);
    let corner = tile_corner(tile);
    // 32 neighbouring threads lie 4 by 8, so that their loads and their stores both fill whole memory sectors.
    let local = flat_thread(thread) % (TALL * WIDE);
    let down = corner.top + local / 4u % TALL;
    let across = corner.left + local % 4u + local / (4u * TALL) * 4u;
    if tile >= params.tiles || down >= params.height || across >= params.width {
        return;
    }
{% for k in range(4) %}
    let row{{ k }} = x_bits4(corner.x + (4u * down + {{ k }}u) * params.x_pitch + across);
{% endfor %}
{% for k in range(4) %}
    y_set_bits4(corner.y + (4u * across + {{ k }}u) * params.y_pitch + down, y_Vec4(row0[{{ k }}], row1[{{ k }}], row2[{{ k }}], row3[{{ k }}]));
{% endfor %}
}
