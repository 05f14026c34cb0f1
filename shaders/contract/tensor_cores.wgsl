#import contract/axes.wgsl, contract/numbers.wgsl, contract/storing.wgsl, lib/grid.wgsl
// A float16 matrix product on tensor cores, with float32 sums. A workgroup computes ROWS x COLUMNS outputs, and each of
// its subgroups holds {{ tiling.fragments[0] }} x {{ tiling.fragments[1] }} fragments of SIDE x SIDE of them. Each step stages DEPTH terms in workgroup memory, laid out
// as they are in the operand, in pieces of eight. The next step's loads are on their way while this step multiplies.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
// A fragment's place depends on the subgroup's number, which is the same for all its threads.
diagnostic(off, chromium.subgroup_matrix_uniformity);
{% set down, across = range(tiling.fragments[0]), range(tiling.fragments[1]) %}

const ROWS = {{ tiling.tile_rows }}u;
const COLUMNS = {{ tiling.tile_columns }}u;
const DEPTH = {{ tiling.depth }}u;
const SIDE = {{ tiling.side }}u;
const DOWN = {{ tiling.down }}u;  // subgroups along the tile's sides
const ACROSS = {{ tiling.across }}u;
const WORKGROUP = {{ tiling.threads }}u;
const COLUMN_GAP = 1u;
const STAGE = A_LINES * A_PITCH + B_LINES * B_PITCH;
const SUMS_PITCH = COLUMNS / 4u + 1u;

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
    let bases = vec2(a_batch_offsets(matrix % params.batches).x, b_batch_offsets(matrix % params.batches).x);
    let own = vec2(subgroup / ACROSS % DOWN * (ROWS / DOWN), subgroup % ACROSS * (COLUMNS / ACROSS));
{% for i in down %}
    {% for j in across %}var sums{{ i }}_{{ j }} = subgroup_matrix_result<f32, SIDE, SIDE>();{{ " " if not loop.last }}{% endfor +%}
{% endfor %}

    a_fetch(local, bases.x, corner.x, first, end);
    b_fetch(local, bases.y, corner.y, first, end);
    var stage = 0u;
    for (var start = first; start < end; start += DEPTH) {
        let b_first = stage + A_LINES * A_PITCH;
        a_stage(local, stage);
        b_stage(local, b_first);
        workgroupBarrier();
        a_fetch(local, bases.x, corner.x, start + DEPTH, end);
        b_fetch(local, bases.y, corner.y, start + DEPTH, end);
{% for k in range(0, tiling.depth, tiling.side) %}
        {
  {% for j in across %}
            let b{{ j }} = b_fragment(b_first, own.y + {{ j }}u * SIDE, {{ k }}u);
  {% endfor %}
  {% for i in down %}
            let a{{ i }} = a_fragment(stage, own.x + {{ i }}u * SIDE, {{ k }}u);
    {% for j in across %}
            sums{{ i }}_{{ j }} = subgroupMatrixMultiplyAccumulate(a{{ i }}, b{{ j }}, sums{{ i }}_{{ j }});
    {% endfor %}
  {% endfor %}
        }
{% endfor %}
{% if tiling.stages == 2 %}
        stage = STAGE - stage;
{% else %}
        workgroupBarrier();
{% endif %}
    }

    // WGSL does not say which thread holds which of a fragment's sums, so they leave through workgroup memory.
    let origin = batch_offsets(matrix % params.batches) + vec4(0u, 0u, chunk * params.outputs, 0u);
    let columns = columns_from(corner.y + local % (COLUMNS / 4u) * 4u);
    let place = subgroup / ACROSS % DOWN * SIDE * SUMS_PITCH + own.y / 4u;
{% for i in down %}
    workgroupBarrier();
  {% for j in across %}
    subgroupMatrixStore<row_major>(&staged, place + {{ j }}u * SIDE / 4u, sums{{ i }}_{{ j }}, SUMS_PITCH);
  {% endfor %}
    workgroupBarrier();
    store_rows(local, origin, corner.x + {{ i }}u * SIDE, columns);
{% endfor %}
}

// One row of fragments from each subgroup.
fn store_rows(local: u32, origin: vec4<u32>, first: u32, columns: Columns) {
    for (var line = local / (COLUMNS / 4u); line < DOWN * SIDE; line += WORKGROUP / (COLUMNS / 4u)) {
        let sums = bitcast<Quad>(staged[line * SUMS_PITCH + local % (COLUMNS / 4u)]);
        store_quad(origin, first + line / SIDE * (ROWS / DOWN) + line % SIDE, columns, sums);
    }
}
{% for name, side, role, along_terms, width, pieces in feeds %}
  {% set NAME, SIZE = name | upper, side | upper %}
  {% set Fragment = "subgroup_matrix_%s<f16, SIDE, SIDE>" % role %}

// A line of {{ name }} holds {{ "the terms of one of its " ~ side if along_terms else "one term of all its " ~ side }}. The gap after it spreads the lines over the memory banks.
const {{ NAME }}_LINES = {{ SIZE if along_terms else "DEPTH" }};
const {{ NAME }}_LENGTH = {{ "DEPTH" if along_terms else SIZE }} / 8u;
const {{ NAME }}_PITCH = {{ NAME }}_LENGTH + 1u;
var<private> {{ name }}_pieces: array<Piece, {{ pieces }}> = array<Piece, {{ pieces }}>();

// {{ width }} elements. Terms from `end` on are zeros, and past the matrix's edge the last {{ side }} repeat.
fn {{ name }}_run(base: u32, at: vec2<u32>, end: u32) -> vec{{ width // 2 }}<u32> {
    let place = base + {{ name }}_side_offsets(min(at.x, (params.{{ side }} - 1u){{ " / %du * %du" % (width, width) if not along_terms }})).x;
    if at.y >= end {
        return vec{{ width // 2 }}(0u);
    }
    return {{ name }}_words[(place + {{ name }}_sum_offsets(at.y).x) / {{ width }}u];
}

fn {{ name }}_fetch(local: u32, base: u32, corner: u32, start: u32, end: u32) {
  {% for i in range(pieces) %}
    {
        let at = vec2(corner, start) + vec2(local / {{ NAME }}_LENGTH + {{ i }}u * WORKGROUP / {{ NAME }}_LENGTH, local % {{ NAME }}_LENGTH * 8u){{ ".yx" if not along_terms }};
        {{ name }}_pieces[{{ i }}] = Piece({{ name }}_run(base, at, end){{ ", %s_run(base, at + vec2(%s), end)" % (name, "0u, 4u" if along_terms else "4u, 0u") if width == 4 }});
    }
  {% endfor %}
}

fn {{ name }}_stage(local: u32, first: u32) {
    let at = first + local / {{ NAME }}_LENGTH * {{ NAME }}_PITCH + local % {{ NAME }}_LENGTH;
  {% for i in range(pieces) %}
    staged[at + {{ i }}u * WORKGROUP / {{ NAME }}_LENGTH * {{ NAME }}_PITCH] = {{ name }}_pieces[{{ i }}];
  {% endfor %}
}

fn {{ name }}_fragment(first: u32, side: u32, term: u32) -> {{ Fragment }} {
    let at = first + {{ "side * %s_PITCH + term / 8u" % NAME if along_terms else "term * %s_PITCH + side / 8u" % NAME }};
    return subgroupMatrixLoad<{{ Fragment }}, {{ "row_major" if along_terms == (role == "left") else "col_major" }}>(&staged, at, {{ NAME }}_PITCH);
}
{% endfor %}
