#import attention/fused/plain.wgsl, lib/grid.wgsl
// Attention of a few queries over many keys, as in decoding, where reading K and V takes all the time.
// A workgroup reads one chunk of KEYS keys and values, once for the ROWS queries that share them. It leaves each
// query's top logit, the total of its terms and its weighted sums, and a second pass merges the chunks.
{% set rows, batch = range(block_rows), range(batch) %}

const WORKGROUP = {{ workgroup }}u;
const ROWS = {{ block_rows }}u;
const LANES = {{ lanes }}u;  // the threads that share four keys
const FOURS = WORKGROUP / LANES;
const KEYS = 4u * FOURS;
const COLUMNS = {{ columns }}u;  // the threads that share a value
const TEAMS = WORKGROUP / COLUMNS;
const BATCH = {{ batch | length }}u;  // the blocks that a thread has on their way at once

var<workgroup> shares: array<Quad, ROWS * WORKGROUP>;  // each thread's part of the scores, and later of the sums
var<workgroup> terms: array<Quad, ROWS * FOURS>;
var<workgroup> highest: array<f32, ROWS * FOURS>;
var<workgroup> totals: array<f32, ROWS * FOURS>;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let corner = group % params.tiles * ROWS;
    let chunk = group / params.tiles % params.chunks;
    let key_head = group / params.tiles / params.chunks;
    if key_head >= params.key_heads {
        return;
    }
    let start = chunk * KEYS;
    share_scores(local, key_head, corner, start);
    workgroupBarrier();

    // One thread for each row and four keys.
    let row = local / FOURS;
    var logits = Quad();
    if row < ROWS {
        var products = Quad();
        for (var lane = 0u; lane < LANES; lane++) {
            products += shares[local * LANES + (lane + local) % LANES];
        }
        needs_care |= !is_finite(total(products));
        logits = masked(scaled_scores(products), row_in(key_head, corner + row), start + 4u * (local % FOURS));
        highest[local] = largest(logits);
    }
    workgroupBarrier();
    var top = LOWEST;
    if row < ROWS {
        for (var four = 0u; four < FOURS; four++) {
            top = max(top, highest[row * FOURS + four]);
        }
        let own = terms_of(logits, top, LIFT);
        terms[local] = own;
        totals[local] = total(own);
    }
    workgroupBarrier();

    share_sums(local, row_of(key_head, 0u), start);
    workgroupBarrier();
    for (var i = local; i < min(ROWS, params.rows - corner) * VALUE_QUADS; i += WORKGROUP) {
        var sum = Quad();
        for (var team = 0u; team < TEAMS; team++) {
            sum += shares[i / VALUE_QUADS * WORKGROUP + team * COLUMNS + i % VALUE_QUADS];
        }
        needs_care |= !is_finite(total(sum));
        parts_set4(part_place(row_of(key_head, corner + i / VALUE_QUADS), chunk) + i % VALUE_QUADS, sum);
    }
    if row < ROWS && local % FOURS == FOURS - 1u && corner + row < params.rows {
        var sum = 0.0;
        for (var four = 0u; four < FOURS; four++) {
            sum += totals[row * FOURS + four];
        }
        parts_set4(part_place(row_of(key_head, corner + row), chunk) + VALUE_QUADS, Quad(top, sum, 0.0, 0.0));
    }
    report();
}

fn row_in(key_head: u32, row: u32) -> Query { return row_of(key_head, min(row, params.rows - 1u)); }

// A float16 is never too small or too large, and its infinities and NaN show in the sums.
{% for name, type in types %}
fn {{ name }}_watched(at: u32) -> Quad { let quad = {{ name }}_get4(at); {{ "watch_quad(quad); " if type.name != "float16" }}return quad; }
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
    var products{{ i }} = Quad();
{% endfor %}
    for (var turn = 0u; turn < (KEY_QUADS + LANES - 1u) / LANES; turn += BATCH) {
{% for step in batch %}
        let d{{ step }} = (turn + {{ step }}u) * LANES + local % LANES;
        let keys{{ step }} = k_block(at + min(d{{ step }}, KEY_QUADS - 1u));
{% endfor %}
{% for step in batch %}
        if KEY_QUADS % (BATCH * LANES) == 0u || d{{ step }} < KEY_QUADS {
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
    let column = min(local % COLUMNS, VALUE_QUADS - 1u);
{% for i in rows %}
    var sums{{ i }} = Quad();
{% endfor %}
    for (var turn = 0u; turn < FOURS / TEAMS; turn += BATCH) {
{% for step in batch %}
        let four{{ step }} = (turn + {{ step }}u) * TEAMS + local / COLUMNS;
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
