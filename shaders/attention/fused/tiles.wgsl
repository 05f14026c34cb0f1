#import attention/fused/plain.wgsl, attention/fused/staging.wgsl, attention/fused/work.wgsl, lib/grid.wgsl
// Attention in one pass, with an online softmax. A workgroup takes ROWS queries past the keys, KEYS at a time.
// For each such tile it multiplies Q by K, turns the scores into terms below the top logit so far, and adds the terms
// times V to its sums, which first shrink if that top has risen. Scores never leave the workgroup, and tiles that no
// query of its may see are skipped. Both products stage their operands in workgroup memory, a slice at a time.
{% set rows, score_quads, sum_quads = range(tiling.thread_rows), range(tiling.score_quads), range(tiling.sum_quads) %}
{# Unrolled, one quad's reads overlap the last one's products. A CPU would only take longer to compile that. #}
{% macro for_quads(count, statement) %}
  {% for quad in range(count if unrolled else 0) %}
            {{ statement | replace("#", "%du" % quad) }}
  {% else %}
            for (var quad = 0u; quad < {{ count }}u; quad++) { {{ statement | replace("#", "quad") }} }
  {% endfor %}
{% endmacro %}

const ROWS = {{ tiling.tile_rows }}u;
const KEYS = {{ tiling.tile_keys }}u;
const ACROSS = {{ tiling.lanes }}u;  // the threads that share a row
const DOWN = ROWS / {{ tiling.thread_rows }}u;
const WORKGROUP = DOWN * ACROSS;

var<workgroup> shares: array<Quad, ROWS / 4u * ACROSS>;  // each thread's part of four rows' tops, or of their totals

// For each of this thread's rows: the top logit, its share of the terms' total, its scores, and its weighted sums.
var<private> tops: array<f32, {{ tiling.thread_rows }}> = array({% for i in rows %}LOWEST, {% endfor %});
var<private> totals: array<f32, {{ tiling.thread_rows }}> = array<f32, {{ tiling.thread_rows }}>();
{% for i in rows %}
  {% for j in score_quads %}
var<private> scores{{ i }}_{{ j }}: Quad = Quad();
  {% endfor %}
  {% for j in sum_quads %}
var<private> sums{{ i }}_{{ j }}: Quad = Quad();
  {% endfor %}
{% endfor %}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let work = work_of(grid);
    if work.turn >= params.tiles * params.chunks {
        return;
    }
    let position = position_of(local);

    aim(local, work.key_head, work.corner);
    fetch_factors(local, work.earliest, work.first, 0u);
    watch_share(local, work.key_head, work.turn);
    for (var start = work.first; start < work.end; start += KEYS) {
        for (var d = 0u; d < KEY_QUADS; d += DEPTH) {
            stage_factors(local);
            workgroupBarrier();
            if d + DEPTH < KEY_QUADS {
                fetch_factors(local, work.earliest, start, d + DEPTH);
            } else {
                fetch_values(local, work.earliest, start);
            }
            {{ for_quads(tiling.depth // 4, "if KEY_QUADS % DEPTH == 0u || d + # < KEY_QUADS { add_scores(#, position); }") | trim }}
            workgroupBarrier();
        }

        make_logits(position, work.key_head, work.corner, start, is_all_open(work, start));
        workgroupBarrier();
        make_terms(position);

        let count = min(KEYS, work.end - start);
        for (var key = 0u; key < count; key += VALUE_KEYS) {
            stage_values(local);
            workgroupBarrier();
            if key + VALUE_KEYS < count {
                fetch_values(local, work.earliest, start + key + VALUE_KEYS);
            } else {
                fetch_factors(local, work.earliest, start + KEYS, 0u);
            }
            {{ for_quads(tiling.value_keys // 4, "add_values(key / 4u + #, #, position);") | trim }}
            workgroupBarrier();
        }
    }

{% for i in rows[::4] %}
    shares[share_place(position, {{ i }}u) + position.y] = Quad(totals[{{ i }}], totals[{{ i + 1 }}], totals[{{ i + 2 }}], totals[{{ i + 3 }}]);
{% endfor %}
    workgroupBarrier();
{% for i in rows %}
  {% if i % 4 == 0 %}
    let totals{{ i // 4 }} = shared_totals(share_place(position, {{ i }}u));
  {% endif %}
  {% for j in sum_quads %}
    store(work.key_head, work.corner + position.x + {{ i }}u * DOWN, work.chunk, position.y + {{ j }}u * ACROSS, sums{{ i }}_{{ j }}, tops[{{ i }}], totals{{ i // 4 }}[{{ i % 4 }}]);
  {% endfor %}
{% endfor %}
    report();
}

// A thread's row and column among the threads. Each 32 form a 4 x 8 patch in Z order, in which
// neighbours read the same quad, and workgroup memory serves them together.
fn position_of(local: u32) -> vec2<u32> {
    let within = vec2(((local >> 1u) & 1u) | ((local >> 3u) & 2u), (local & 1u) | ((local >> 1u) & 6u));
    return vec2(local / 32u / (ACROSS / 8u) * 4u, local / 32u % (ACROSS / 8u) * 8u) + within;
}

fn add_scores(quad: u32, position: vec2<u32>) {
{% for j in score_quads %}
    let keys{{ j }} = staged_keys(quad, position.y + {{ j }}u * ACROSS);
{% endfor %}
{% for i in rows %}
    let query{{ i }} = staged_query(quad, position.x + {{ i }}u * DOWN);
  {% for j in score_quads %}
    scores{{ i }}_{{ j }} = add_product(scores{{ i }}_{{ j }}, keys{{ j }}, query{{ i }});
  {% endfor %}
{% endfor %}
}

// Scales and masks the scores, and shares each row's highest with the row's other threads.
fn make_logits(position: vec2<u32>, key_head: u32, corner: u32, start: u32, is_open: bool) {
{% for i in rows %}
  {% for j in score_quads %}
    scores{{ i }}_{{ j }} = scaled_scores(scores{{ i }}_{{ j }});
  {% endfor %}
{% endfor %}
    if !is_open {
{% for i in rows %}
        let query{{ i }} = row_of(key_head, min(corner + position.x + {{ i }}u * DOWN, params.rows - 1u));
  {% for j in score_quads %}
        scores{{ i }}_{{ j }} = masked(scores{{ i }}_{{ j }}, query{{ i }}, start + 4u * (position.y + {{ j }}u * ACROSS));
  {% endfor %}
{% endfor %}
    }
    var highest = tops;
{% for i in rows %}
  {% for j in score_quads %}
    highest[{{ i }}] = max(highest[{{ i }}], largest(scores{{ i }}_{{ j }}));
  {% endfor %}
{% endfor %}
{% for i in rows[::4] %}
    shares[share_place(position, {{ i }}u) + position.y] = Quad(highest[{{ i }}], highest[{{ i + 1 }}], highest[{{ i + 2 }}], highest[{{ i + 3 }}]);
{% endfor %}
}

fn make_terms(position: vec2<u32>) {
{% for i in rows %}
  {% if i % 4 == 0 %}
    let tops{{ i // 4 }} = shared_tops(share_place(position, {{ i }}u));
  {% endif %}
    {
        let top = tops{{ i // 4 }}[{{ i % 4 }}];
        let half = half_fade(tops[{{ i }}], top);
        tops[{{ i }}] = top;
        totals[{{ i }}] *= half * half;
  {% for j in sum_quads %}
        sums{{ i }}_{{ j }} = faded(sums{{ i }}_{{ j }}, half);
  {% endfor %}
  {% for j in score_quads %}
        totals[{{ i }}] += keep_terms(position + vec2({{ i }}u * DOWN, {{ j }}u * ACROSS), terms_of(scores{{ i }}_{{ j }}, top, LIFT));
        scores{{ i }}_{{ j }} = Quad();
  {% endfor %}
    }
{% endfor %}
}

fn keep_terms(place: vec2<u32>, four: Quad) -> f32 {
    staged[place.y * (ROWS + 1u) + place.x] = four;
    return total(four);
}

// Four keys' terms times their values: the tile's `tile_quad`, which is the staged slice's `quad`.
fn add_values(tile_quad: u32, quad: u32, position: vec2<u32>) {
{% for j in sum_quads %}
    let values{{ j }} = staged_values(quad, position.y + {{ j }}u * ACROSS);
{% endfor %}
{% for i in rows %}
    let terms{{ i }} = staged[tile_quad * (ROWS + 1u) + position.x + {{ i }}u * DOWN];
  {% for j in sum_quads %}
    sums{{ i }}_{{ j }} = add_product(sums{{ i }}_{{ j }}, values{{ j }}, terms{{ i }});
  {% endfor %}
{% endfor %}
}

fn share_place(position: vec2<u32>, row: u32) -> u32 { return (row / 4u * DOWN + position.x) * ACROSS; }
{% for name, combined in (("tops", "max(found, other)"), ("totals", "found + other")) %}

fn shared_{{ name }}(first: u32) -> Quad {
    var found = shares[first];
    for (var lane = 1u; lane < ACROSS; lane++) {
        let other = shares[first + lane];
        found = {{ combined }};
    }
    return found;
}
{% endfor %}

// The workgroups of a head take turns to look through its operands, since even a key that is skipped may hold a NaN.
fn watch_share(local: u32, key_head: u32, turn: u32) {
    let query = row_of(key_head, 0u);
    let step = params.tiles * params.chunks * WORKGROUP;
    for (var i = turn * WORKGROUP + local; i < max(params.rows, params.keys) * max(KEY_QUADS, VALUE_QUADS); i += {{ 4 if unrolled else 1 }}u * step) {
{% for ahead in range(4 if unrolled else 1) %}
        watch_at(key_head, query, i + {{ ahead }}u * step);
{% endfor %}
    }
}

fn watch_at(key_head: u32, query: Query, i: u32) {
    watch_quad(q_get4(q_place(row_of(key_head, min(i / KEY_QUADS, params.rows - 1u))) + i % KEY_QUADS));
    watch_quad(k_get4(k_place(query, i / KEY_QUADS) + i % KEY_QUADS));
    watch_quad(v_get4(v_place(query, i / VALUE_QUADS) + i % VALUE_QUADS));
}
