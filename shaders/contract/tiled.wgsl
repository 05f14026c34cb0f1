#import contract/axes.wgsl, contract/storing.wgsl
#import common/staging.wgsl, contract/operands.wgsl, contract/numbers.wgsl, contract/range.wgsl, lib/grid.wgsl
// A matrix product in tiles. A workgroup computes BLOCK_M x BLOCK_N outputs, {{ tiling.thread_rows }} x {{ tiling.thread_columns }} in each thread's
// registers. Each step stages BLOCK_K terms of the sum in workgroup memory, where every thread reads them.
// The next step's loads are on their way while this step multiplies.
{% if spread %}
// y's rows are not whole vec4s, so a thread's columns lie apart, and neighbouring threads write neighbours.
{% endif %}
{% set row_vec4s, column_vec4s = range(tiling.thread_rows // 4), range(tiling.thread_columns // 4) %}

const BLOCK_M = {{ tiling.tile_rows }}u;
const BLOCK_N = {{ tiling.tile_columns }}u;
const BLOCK_K = {{ tiling.depth }}u;
const STAGES = {{ tiling.stages }}u;  // with two, a step needs one barrier
const DOWN = BLOCK_M / {{ tiling.thread_rows }}u;  // threads along the tile's sides
const ACROSS = BLOCK_N / {{ tiling.thread_columns }}u;
const WORKGROUP = DOWN * ACROSS;
const COLUMN_GAP = {{ "ACROSS" if spread else "1u" }};  // within a thread's vec4 of columns

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let tile = vec2(group / params.tiles.y % params.tiles.x, group % params.tiles.y);
    let matrix = group / (params.tiles.x * params.tiles.y);
    if matrix >= params.batches * params.splits {
        return;
    }
    let split = matrix / params.batches;
    let first = split * params.span;
    let end = min(first + params.span, params.K);
    let position = {{ "vec2(local / ACROSS, local % ACROSS)" if spread else "position_in_patches(local)" }};

    a_set_offsets(local, matrix % params.batches, tile.x * BLOCK_M);
    b_set_offsets(local, matrix % params.batches, tile.y * BLOCK_N);
    a_fetch(local, first, end);
    b_fetch(local, first, end);
{% if watches %}
    // The tiles that share an operand take turns to watch it.
    var due = first + tile.yx * BLOCK_K;
{% endif %}
    var stage = 0u;
    for (var start = first; start < end; start += BLOCK_K) {
{% if watches %}
        if start == due.x {
            a_watch();
            due.x += params.tiles.y * BLOCK_K;
        }
        if start == due.y {
            b_watch();
            due.y += params.tiles.x * BLOCK_K;
        }
{% endif %}
        a_stage(local, stage);
        b_stage(local, stage);
        workgroupBarrier();
        a_fetch(local, start + BLOCK_K, end);
        b_fetch(local, start + BLOCK_K, end);
{% if unrolled %}
        // Unrolled, so that every address in workgroup memory is a constant offset.
  {% for k in range(0, tiling.depth, 4) %}
        {% for i in range(4) %}add_term(stage + {{ k + i }}u, position);{{ " " if not loop.last }}{% endfor +%}
  {% endfor %}
{% else %}
        for (var k = 0u; k < min(BLOCK_K, end - start); k++) {
            add_term(stage + k, position);
        }
{% endif %}
{% if tiling.stages == 2 %}
        stage = BLOCK_K - stage;
{% else %}
        workgroupBarrier();
{% endif %}
    }

    let origin = batch_offsets(matrix % params.batches) + vec4(0u, 0u, split * params.outputs, 0u);
    let own = tile * vec2(BLOCK_M, BLOCK_N) + vec2(4u, {{ 1 if spread else 4 }}u) * position;
{% if unrolled and not scales %}
  {% for j in column_vec4s %}
    let columns{{ j }} = columns_from(own.y + {{ 4 * j }}u * ACROSS);
    {% for i in range(tiling.thread_rows) %}
    store_vec4(origin, own.x + {{ i // 4 * 4 }}u * DOWN + {{ i % 4 }}u, columns{{ j }}, sums{{ i }}_{{ j }});
    {% endfor %}
  {% endfor %}
{% else %}
    var sums = array(
  {% for j in column_vec4s %}
        {% for i in range(tiling.thread_rows) %}sums{{ i }}_{{ j }},{{ " " if not loop.last }}{% endfor +%}
  {% endfor %}
    );
    for (var j = 0u; j < {{ column_vec4s | length }}u; j++) {
        let columns = columns_from(own.y + 4u * j * ACROSS);
        for (var i = 0u; i < {{ tiling.thread_rows }}u; i++) {
            store_vec4(origin, own.x + i / 4u * 4u * DOWN + i % 4u, columns, sums[j * {{ tiling.thread_rows }}u + i]);
        }
    }
{% endif %}
{% if watches %}
    report_range();
{% endif %}
}

// This thread's sums: sums<row>_<vec4 of columns>.
{% for i in range(tiling.thread_rows) %}
  {% for j in column_vec4s %}
var<private> sums{{ i }}_{{ j }}: Vec4 = Vec4();
  {% endfor %}
{% endfor %}

fn add_term(term: u32, position: vec2<u32>) {
{% for q in row_vec4s %}
    let a{{ q }} = a_staged_vec4(term, position.x + {{ q }}u * DOWN);
{% endfor %}
{% for q in column_vec4s %}
    let b{{ q }} = b_staged_{{ "spread" if spread else "vec4" }}(term, position.y + {{ 4 * q if spread else q }}u * ACROSS);
{% endfor %}
{% for i in range(tiling.thread_rows) %}
  {% for j in column_vec4s %}
    sums{{ i }}_{{ j }} += a{{ i // 4 }}.{{ "xyzw"[i % 4] }} * b{{ j }};
  {% endfor %}
{% endfor %}
}
