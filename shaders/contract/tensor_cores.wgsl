#import contract/axes.wgsl, contract/fragments.wgsl, contract/numbers.wgsl, contract/storing.wgsl, lib/grid.wgsl
// A float16 matrix product on tensor cores, with float32 sums. A workgroup computes ROWS x COLUMNS outputs, and each of
// its subgroups holds {{ tiling.fragments[0] }} x {{ tiling.fragments[1] }} fragments of SIDE x SIDE of them. Each step stages DEPTH terms in workgroup memory, laid out
// as they are in the operand, in pieces of eight. Three things overlap: one set of fragments is multiplied, a second set
// is loaded from workgroup memory, and the next step's pieces are on their way there.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
// A fragment's place depends on the subgroup's number, which is the same for all its threads.
diagnostic(off, chromium.subgroup_matrix_uniformity);
{% set down, across = range(tiling.fragments[0]), range(tiling.fragments[1]) %}
{% set columns = tiling.b_fragments %}
{% macro multiply(set) %}
  {% for j, part in columns %}
    {% for i in down %}
    sums{{ i }}_{{ j }} = subgroupMatrixMultiplyAccumulate(a{{ i }}_{{ set }}, b{{ j }}_{{ part }}_{{ set }}, sums{{ i }}_{{ j }});
    {% endfor %}
  {% endfor %}
{% endmacro %}

const ROWS = {{ tiling.tile_rows }}u;
const COLUMNS = {{ tiling.tile_columns }}u;
const DEPTH = {{ tiling.depth }}u;
const SIDE = {{ tiling.side }}u;
const DOWN = {{ tiling.down }}u;  // subgroups along the tile's sides
const ACROSS = {{ tiling.across }}u;
const WORKGROUP = {{ tiling.threads }}u;
const COLUMN_GAP = 1u;
const B_FIRST = A_LINES * A_PITCH;
const B_PART = B_LINES * B_PITCH;
const QUADS = COLUMNS / 4u;
const SUMS_PITCH = QUADS + 1u;

alias Left = subgroup_matrix_left<f16, SIDE, SIDE>;
alias Right = subgroup_matrix_right<f16, SIDE, SIDE>;
alias Piece = vec4<u32>;
var<workgroup> staged: array<Piece, {{ tiling.staged_pieces }}>;  // the operands, and at the end the sums

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32, @builtin(subgroup_id) subgroup: u32) {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let corner = vec2(group / params.tiles.y % params.tiles.x * ROWS, group % params.tiles.y * COLUMNS);
    let matrix = group / (params.tiles.x * params.tiles.y);
    if matrix >= params.batches * params.chunks {
        return;
    }
    let chunk = matrix / params.batches;
    let first = chunk * params.span;
    let end = min(first + params.span, params.terms);
    let own = vec2(subgroup / ACROSS % DOWN * (ROWS / DOWN), subgroup % ACROSS * (COLUMNS / ACROSS));
{% for i in down %}
    {% for j in across %}var sums{{ i }}_{{ j }} = subgroup_matrix_result<f32, SIDE, SIDE>();{{ " " if not loop.last }}{% endfor +%}
{% endfor %}

    a_aim(local, matrix % params.batches, corner.x);
    b_aim(local, matrix % params.batches, corner.y);
    a_fetch(local, first, end);
    b_fetch(local, first, end);
    a_stage(local, 0u);
    b_stage(local, B_FIRST);
    a_fetch(local, first + DEPTH, end);
    b_fetch(local, first + DEPTH, end);
{% for set in (0, 1) %}
    {% for i in down %}var a{{ i }}_{{ set }} = Left(); {% endfor %}{% for j, part in columns %}var b{{ j }}_{{ part }}_{{ set }} = Right();{{ " " if not loop.last }}{% endfor +%}
{% endfor %}
    for (var start = first; start < end; start += DEPTH) {
        workgroupBarrier();
{% for k in range(0, tiling.depth, tiling.side) %}
  {% set set = loop.index0 % 2 %}
  {% for i in down %}
        a{{ i }}_{{ set }} = a_fragment(0u, own.x + {{ i }}u * SIDE, {{ k }}u);
  {% endfor %}
  {% for j, part in columns %}
        b{{ j }}_{{ part }}_{{ set }} = b_fragment(B_FIRST + {{ part }}u * B_PART, own.y + {{ j }}u * SIDE, {{ k }}u);
  {% endfor %}
  {% if loop.last %}
        workgroupBarrier();
        a_stage(local, 0u);
        b_stage(local, B_FIRST);
        a_fetch(local, start + 2u * DEPTH, end);
        b_fetch(local, start + 2u * DEPTH, end);
  {% endif %}
{{ multiply(1 - set) | indent(4, true) }}
{%- endfor %}
    }
{{ multiply(1) }}
    // WGSL does not say which thread holds which of a fragment's sums, so they leave through workgroup memory.
    let origin = batch_offsets(matrix % params.batches) + vec4(0u, 0u, chunk * params.outputs, 0u);
    let column = corner.y + local % QUADS * 4u;
    let place = subgroup / ACROSS % DOWN * SIDE * SUMS_PITCH + own.y / 4u;
{% for i in down %}
    workgroupBarrier();
  {% for j in across %}
    subgroupMatrixStore<row_major>(&staged, place + {{ j }}u * SIDE / 4u, sums{{ i }}_{{ j }}, SUMS_PITCH);
  {% endfor %}
    workgroupBarrier();
    store_rows(local, origin, corner.x + {{ i }}u * SIDE, column, vec2(first, end));
{% endfor %}
}

// One row of fragments from each subgroup.
fn store_rows(local: u32, origin: vec4<u32>, first: u32, column: u32, terms: vec2<u32>) {
    const AT_ONCE = WORKGROUP / QUADS;
    let columns = columns_from(column);
    for (var turn = 0u; turn < (DOWN * SIDE + AT_ONCE - 1u) / AT_ONCE; turn++) {
        let line = turn * AT_ONCE + local / QUADS;
        if local < AT_ONCE * QUADS && line < DOWN * SIDE {
            let row = first + line / SIDE * (ROWS / DOWN) + line % SIDE;
            let sums = bitcast<Quad>(staged[line * SUMS_PITCH + local % QUADS]);
            store_quad(origin, row, columns, mended(sums, row, column, terms));
        }
    }
}
