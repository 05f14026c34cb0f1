#import contract/axes.wgsl, contract/fragments.wgsl, contract/numbers.wgsl, contract/storing.wgsl, lib/grid.wgsl
// A float16 matrix product on tensor cores, with float32 sums. A workgroup computes BLOCK_M x BLOCK_N outputs, and each of
// its subgroups holds {{ tiling.fragments[0] }} x {{ tiling.fragments[1] }} fragments of SIDE x SIDE of them. Each step stages BLOCK_K terms in workgroup memory, laid out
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

const BLOCK_M = {{ tiling.tile_rows }}u;
const BLOCK_N = {{ tiling.tile_columns }}u;
const BLOCK_K = {{ tiling.depth }}u;
const SIDE = {{ tiling.side }}u;
const DOWN = {{ tiling.down }}u;  // subgroups along the tile's sides
const ACROSS = {{ tiling.across }}u;
const WORKGROUP = {{ tiling.threads }}u;
const COLUMN_GAP = 1u;
const B_FIRST = A_LINES * A_PITCH;
const B_PART = B_LINES * B_PITCH;
const VEC4S = BLOCK_N / 4u;
const SUMS_PITCH = VEC4S + 1u;

alias Left = subgroup_matrix_left<f16, SIDE, SIDE>;
alias Right = subgroup_matrix_right<f16, SIDE, SIDE>;
alias Piece = vec4<u32>;
var<workgroup> staged: array<Piece, {{ tiling.staged_pieces }}>;  // the operands, and at the end the sums

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32, @builtin(subgroup_id) subgroup: u32) {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let corner = vec2(group / params.tiles.y % params.tiles.x * BLOCK_M, group % params.tiles.y * BLOCK_N);
    let matrix = group / (params.tiles.x * params.tiles.y);
    if matrix >= params.batches * params.splits {
        return;
    }
    let split = matrix / params.batches;
    let first = split * params.span;
    let end = min(first + params.span, params.K);
    let own = vec2(subgroup / ACROSS % DOWN * (BLOCK_M / DOWN), subgroup % ACROSS * (BLOCK_N / ACROSS));
{% for i in down %}
    {% for j in across %}var sums{{ i }}_{{ j }} = subgroup_matrix_result<f32, SIDE, SIDE>();{{ " " if not loop.last }}{% endfor +%}
{% endfor %}

    a_set_offsets(local, matrix % params.batches, corner.x);
    b_set_offsets(local, matrix % params.batches, corner.y);
    a_fetch(local, first, end);
    b_fetch(local, first, end);
    a_stage(local, 0u);
    b_stage(local, B_FIRST);
    a_fetch(local, first + BLOCK_K, end);
    b_fetch(local, first + BLOCK_K, end);
{% for set in (0, 1) %}
    {% for i in down %}var a{{ i }}_{{ set }} = Left(); {% endfor %}{% for j, part in columns %}var b{{ j }}_{{ part }}_{{ set }} = Right();{{ " " if not loop.last }}{% endfor +%}
{% endfor %}
    for (var start = first; start < end; start += BLOCK_K) {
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
        a_fetch(local, start + 2u * BLOCK_K, end);
        b_fetch(local, start + 2u * BLOCK_K, end);
  {% endif %}
{{ multiply(1 - set) | indent(4, true) }}
{%- endfor %}
    }
{{ multiply(1) }}
    // WGSL does not say which thread holds which of a fragment's sums, so they leave through workgroup memory.
    let origin = batch_offsets(matrix % params.batches) + vec4(0u, 0u, split * params.outputs, 0u);
    let column = corner.y + local % VEC4S * 4u;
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
    const AT_ONCE = WORKGROUP / VEC4S;
    let columns = columns_from(column);
    for (var iteration = 0u; iteration < (DOWN * SIDE + AT_ONCE - 1u) / AT_ONCE; iteration++) {
        let line = iteration * AT_ONCE + local / VEC4S;
        if local < AT_ONCE * VEC4S && line < DOWN * SIDE {
            let row = first + line / SIDE * (BLOCK_M / DOWN) + line % SIDE;
            let sums = bitcast<Vec4>(staged[line * SUMS_PITCH + local % VEC4S]);
            store_vec4(origin, row, columns, fixed_up(sums, row, column, terms));
        }
    }
}
