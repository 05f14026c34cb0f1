#import attention/fused/plain.wgsl, lib/grid.wgsl
// Attention of a few queries over many keys, as in decoding, where reading K and V takes all the time.
// A workgroup reads one split of KEYS keys and values, once for the ROWS queries that share them. It leaves each
// query's row max, the row sum of its terms and its weighted sums, and a second pass merges the splits.
{% set rows, batch = range(block_rows), range(batch) %}

const WORKGROUP = {{ workgroup }}u;
const ROWS = {{ block_rows }}u;
const LANES = {{ lanes }}u;  // the threads that share four keys
const FOURS = WORKGROUP / LANES;
const KEYS = 4u * FOURS;
const COLUMNS = {{ columns }}u;  // the threads that share a value
const TEAMS = WORKGROUP / COLUMNS;
const BATCH = {{ batch | length }}u;  // the blocks that a thread has on their way at once

var<workgroup> shares: array<Vec4, ROWS * WORKGROUP>;  // each thread's part of the scores, and later of the sums
var<workgroup> terms: array<Vec4, ROWS * FOURS>;
var<workgroup> highest: array<f32, ROWS * FOURS>;
var<workgroup> row_sums: array<f32, ROWS * FOURS>;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let corner = group % params.tiles * ROWS;
    let split = group / params.tiles % params.splits;
    let key_head = group / params.tiles / params.splits;
    if key_head >= params.key_heads {
        return;
    }
    let start = split * KEYS;
    share_scores(local, key_head, corner, start);
    workgroupBarrier();

    // One thread for each row and four keys.
    let row = local / FOURS;
    var logits = Vec4();
    if row < ROWS {
        var products = Vec4();
        for (var lane = 0u; lane < LANES; lane++) {
            products += shares[local * LANES + (lane + local) % LANES];
        }
        needs_fallback |= !is_finite(sum4(products));
        logits = masked(scaled_scores(products), row_in(key_head, corner + row), start + 4u * (local % FOURS));
        highest[local] = largest(logits);
    }
    workgroupBarrier();
    var row_max = LOWEST;
    if row < ROWS {
        for (var four = 0u; four < FOURS; four++) {
            row_max = max(row_max, highest[row * FOURS + four]);
        }
        let own = terms_of(logits, row_max, LIFT);
        terms[local] = own;
        row_sums[local] = sum4(own);
    }
    workgroupBarrier();

    share_sums(local, row_of(key_head, 0u), start);
    workgroupBarrier();
    for (var i = local; i < min(ROWS, params.rows - corner) * VALUE_VEC4S; i += WORKGROUP) {
        var sum = Vec4();
        for (var team = 0u; team < TEAMS; team++) {
            sum += shares[i / VALUE_VEC4S * WORKGROUP + team * COLUMNS + i % VALUE_VEC4S];
        }
        needs_fallback |= !is_finite(sum4(sum));
        parts_set4(part_place(row_of(key_head, corner + i / VALUE_VEC4S), split) + i % VALUE_VEC4S, sum);
    }
    if row < ROWS && local % FOURS == FOURS - 1u && corner + row < params.rows {
        var sum = 0.0;
        for (var four = 0u; four < FOURS; four++) {
            sum += row_sums[row * FOURS + four];
        }
        parts_set4(part_place(row_of(key_head, corner + row), split) + VALUE_VEC4S, Vec4(row_max, sum, 0.0, 0.0));
    }
    report();
}

fn row_in(key_head: u32, row: u32) -> Query { return row_of(key_head, min(row, params.rows - 1u)); }

// A float16 is never too small or too large, and its infinities and NaN show in the sums.
{% for name, type in types %}
fn {{ name }}_watched(at: u32) -> Vec4 { let v4 = {{ name }}_get4(at); {{ "watch_vec4(v4); " if type.name != "float16" }}return v4; }
{% endfor %}
{% for name in "kv" %}

// Of four neighbouring keys.
fn {{ name }}_places(query: Query, key: u32) -> vec4<u32> { return vec4({% for i in range(4) %}{{ name }}_place(query, key + {{ i }}u){{ ", " if not loop.last }}{% endfor %}); }
fn {{ name }}_block(at: vec4<u32>) -> Block { return Block({% for c in "xyzw" %}{{ name }}_watched(at.{{ c }}){{ ", " if not loop.last }}{% endfor %}); }
{% endfor %}

fn share_scores(local: u32, key_head: u32, corner: u32, start: u32) {
    let at = k_places(row_of(key_head, 0u), start + 4u * (local / LANES));
{% for i in rows %}
    let place{{ i }} = q_place(row_in(key_head, corner + {{ i }}u));
    var products{{ i }} = Vec4();
{% endfor %}
    for (var iteration = 0u; iteration < (KEY_VEC4S + LANES - 1u) / LANES; iteration += BATCH) {
{% for step in batch %}
        let d{{ step }} = (iteration + {{ step }}u) * LANES + local % LANES;
        let keys{{ step }} = k_block(at + min(d{{ step }}, KEY_VEC4S - 1u));
{% endfor %}
{% for step in batch %}
        if KEY_VEC4S % (BATCH * LANES) == 0u || d{{ step }} < KEY_VEC4S {
  {% for i in rows %}
            products{{ i }} = add_product(products{{ i }}, transpose(keys{{ step }}), q_watched(place{{ i }} + d{{ step }}));
  {% endfor %}
        }
{% endfor %}
    }
{% for i in rows %}
    shares[{{ i }}u * WORKGROUP + local] = products{{ i }};
{% endfor %}
}

fn share_sums(local: u32, query: Query, start: u32) {
    let column = min(local % COLUMNS, VALUE_VEC4S - 1u);
{% for i in rows %}
    var sums{{ i }} = Vec4();
{% endfor %}
    for (var iteration = 0u; iteration < FOURS / TEAMS; iteration += BATCH) {
{% for step in batch %}
        let four{{ step }} = (iteration + {{ step }}u) * TEAMS + local / COLUMNS;
        let values{{ step }} = v_block(column + v_places(query, start + 4u * four{{ step }}));
{% endfor %}
{% for step in batch %}
  {% for i in rows %}
        sums{{ i }} = add_product(sums{{ i }}, values{{ step }}, terms[{{ i }}u * FOURS + four{{ step }}]);
  {% endfor %}
{% endfor %}
    }
{% for i in rows %}
    shares[{{ i }}u * WORKGROUP + local] = sums{{ i }};
{% endfor %}
}
