#import attention/fused/operands.wgsl, attention/fused/plain.wgsl, attention/fused/work.wgsl, common/staging.wgsl, lib/grid.wgsl
// Attention in one pass, with an online softmax. A workgroup takes ROWS queries past the keys, KEYS at a time.
// For each such tile it multiplies Q by K, turns the scores into terms below the row max so far, and adds the terms
// times V to its sums, which first shrink if that row max has risen. Scores never leave the workgroup, and tiles that no
// query of its may see are skipped. Both products stage their operands in workgroup memory, a slice at a time.
{% set rows, score_vec4s, sum_vec4s = range(tiling.thread_rows), range(tiling.score_vec4s), range(tiling.sum_vec4s) %}
{# Unrolled, one vec4's reads overlap the last one's products. A CPU would only take longer to compile that. #}
{% macro for_vec4s(count, statement) %}
  {% for v4 in range(count if unrolled else 0) %}
            {{ statement | replace("#", "%du" % v4) }}
  {% else %}
            for (var v4 = 0u; v4 < {{ count }}u; v4++) { {{ statement | replace("#", "v4") }} }
  {% endfor %}
{% endmacro %}

const ROWS = {{ tiling.tile_rows }}u;
const KEYS = {{ tiling.tile_keys }}u;
const ACROSS = {{ tiling.lanes }}u;  // the threads that share a row
const DOWN = ROWS / {{ tiling.thread_rows }}u;
const WORKGROUP = DOWN * ACROSS;

var<workgroup> shares: array<Vec4, ROWS / 4u * ACROSS>;  // each thread's part of four rows' maxima, or of their sums

// For each of this thread's rows: the row max, its share of the terms' row sum, its scores, and its weighted sums.
var<private> row_maxes: array<f32, {{ tiling.thread_rows }}> = array({% for i in rows %}LOWEST, {% endfor %});
var<private> row_sums: array<f32, {{ tiling.thread_rows }}> = array<f32, {{ tiling.thread_rows }}>();
{% for i in rows %}
  {% for j in score_vec4s %}
var<private> scores{{ i }}_{{ j }}: Vec4 = Vec4();
  {% endfor %}
  {% for j in sum_vec4s %}
var<private> sums{{ i }}_{{ j }}: Vec4 = Vec4();
  {% endfor %}
{% endfor %}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let work = work_of(grid);
    if work.rank >= params.tiles * params.splits {
        return;
    }
    let position = position_in_patches(local);

    set_offsets(local, work.key_head, work.corner);
    fetch_factors(local, work.earliest, work.first, 0u);
    watch_share(local, work.key_head, work.rank);
    for (var start = work.first; start < work.end; start += KEYS) {
        for (var d = 0u; d < KEY_VEC4S; d += DEPTH) {
            stage_factors(local);
            workgroupBarrier();
            if d + DEPTH < KEY_VEC4S {
                fetch_factors(local, work.earliest, start, d + DEPTH);
            } else {
                v_prefetch(Slice(local, work.earliest, start, 0u));
            }
            {{ for_vec4s(tiling.depth // 4, "if KEY_VEC4S % DEPTH == 0u || d + # < KEY_VEC4S { add_scores(#, position); }") | trim }}
            workgroupBarrier();
        }

        make_logits(position, work.key_head, work.corner, start, is_all_open(work, start));
        workgroupBarrier();
        make_terms(position);

        let count = min(KEYS, work.end - start);
        for (var key = 0u; key < count; key += VALUE_KEYS) {
            v_put_all(TERMS + local);
            workgroupBarrier();
            if key + VALUE_KEYS < count {
                v_prefetch(Slice(local, work.earliest, start + key + VALUE_KEYS, 0u));
            } else {
                fetch_factors(local, work.earliest, start + KEYS, 0u);
            }
            {{ for_vec4s(tiling.value_keys // 4, "add_values(key / 4u + #, #, position);") | trim }}
            workgroupBarrier();
        }
    }

{% for i in rows[::4] %}
    shares[share_place(position, {{ i }}u) + position.y] = Vec4(row_sums[{{ i }}], row_sums[{{ i + 1 }}], row_sums[{{ i + 2 }}], row_sums[{{ i + 3 }}]);
{% endfor %}
    workgroupBarrier();
{% for i in rows %}
  {% if i % 4 == 0 %}
    let row_sums{{ i // 4 }} = shared_row_sums(share_place(position, {{ i }}u));
  {% endif %}
  {% for j in sum_vec4s %}
    store(work.key_head, work.corner + position.x + {{ i }}u * DOWN, work.split, position.y + {{ j }}u * ACROSS, sums{{ i }}_{{ j }}, row_maxes[{{ i }}], row_sums{{ i // 4 }}[{{ i % 4 }}]);
  {% endfor %}
{% endfor %}
    report();
}

fn add_scores(v4: u32, position: vec2<u32>) {
{% for j in score_vec4s %}
    let keys{{ j }} = staged_keys(v4, position.y + {{ j }}u * ACROSS);
{% endfor %}
{% for i in rows %}
    let query{{ i }} = staged_query(v4, position.x + {{ i }}u * DOWN);
  {% for j in score_vec4s %}
    scores{{ i }}_{{ j }} = add_product(scores{{ i }}_{{ j }}, keys{{ j }}, query{{ i }});
  {% endfor %}
{% endfor %}
}

// Scales and masks the scores, and shares each row's highest with the row's other threads.
fn make_logits(position: vec2<u32>, key_head: u32, corner: u32, start: u32, is_open: bool) {
{% for i in rows %}
  {% for j in score_vec4s %}
    scores{{ i }}_{{ j }} = scaled_scores(scores{{ i }}_{{ j }});
  {% endfor %}
{% endfor %}
    if !is_open {
{% for i in rows %}
        let query{{ i }} = row_of(key_head, min(corner + position.x + {{ i }}u * DOWN, params.rows - 1u));
  {% for j in score_vec4s %}
        scores{{ i }}_{{ j }} = masked(scores{{ i }}_{{ j }}, query{{ i }}, start + 4u * (position.y + {{ j }}u * ACROSS));
  {% endfor %}
{% endfor %}
    }
    var highest = row_maxes;
{% for i in rows %}
  {% for j in score_vec4s %}
    highest[{{ i }}] = max(highest[{{ i }}], largest(scores{{ i }}_{{ j }}));
  {% endfor %}
{% endfor %}
{% for i in rows[::4] %}
    shares[share_place(position, {{ i }}u) + position.y] = Vec4(highest[{{ i }}], highest[{{ i + 1 }}], highest[{{ i + 2 }}], highest[{{ i + 3 }}]);
{% endfor %}
}

fn make_terms(position: vec2<u32>) {
{% for i in rows %}
  {% if i % 4 == 0 %}
    let row_maxes{{ i // 4 }} = shared_row_maxes(share_place(position, {{ i }}u));
  {% endif %}
    {
        let row_max = row_maxes{{ i // 4 }}[{{ i % 4 }}];
        let half = half_rescale(row_maxes[{{ i }}], row_max);
        row_maxes[{{ i }}] = row_max;
        row_sums[{{ i }}] *= half * half;
  {% for j in sum_vec4s %}
        sums{{ i }}_{{ j }} = rescaled(sums{{ i }}_{{ j }}, half);
  {% endfor %}
  {% for j in score_vec4s %}
        row_sums[{{ i }}] += keep_terms(position + vec2({{ i }}u * DOWN, {{ j }}u * ACROSS), terms_of(scores{{ i }}_{{ j }}, row_max, LIFT));
        scores{{ i }}_{{ j }} = Vec4();
  {% endfor %}
    }
{% endfor %}
}

fn keep_terms(place: vec2<u32>, four: Vec4) -> f32 {
    staged[place.y * (ROWS + 1u) + place.x] = four;
    return sum4(four);
}

// Four keys' terms times their values: the tile's `tile_vec4`, which is the staged slice's `vec4`.
fn add_values(tile_vec4: u32, v4: u32, position: vec2<u32>) {
{% for j in sum_vec4s %}
    let values{{ j }} = staged_values(v4, position.y + {{ j }}u * ACROSS);
{% endfor %}
{% for i in rows %}
    let terms{{ i }} = staged[tile_vec4 * (ROWS + 1u) + position.x + {{ i }}u * DOWN];
  {% for j in sum_vec4s %}
    sums{{ i }}_{{ j }} = add_product(sums{{ i }}_{{ j }}, values{{ j }}, terms{{ i }});
  {% endfor %}
{% endfor %}
}

fn share_place(position: vec2<u32>, row: u32) -> u32 { return (row / 4u * DOWN + position.x) * ACROSS; }
{% for name, combined in (("row_maxes", "max(found, other)"), ("row_sums", "found + other")) %}

fn shared_{{ name }}(first: u32) -> Vec4 {
    var found = shares[first];
    for (var lane = 1u; lane < ACROSS; lane++) {
        let other = shares[first + lane];
        found = {{ combined }};
    }
    return found;
}
{% endfor %}

// The workgroups of a head take turns to look through its operands, since even a key that is skipped may hold a NaN.
fn watch_share(local: u32, key_head: u32, rank: u32) {
    let query = row_of(key_head, 0u);
    let step = params.tiles * params.splits * WORKGROUP;
    for (var i = rank * WORKGROUP + local; i < max(params.rows, params.keys) * max(KEY_VEC4S, VALUE_VEC4S); i += {{ 4 if unrolled else 1 }}u * step) {
{% for ahead in range(4 if unrolled else 1) %}
        watch_at(key_head, query, i + {{ ahead }}u * step);
{% endfor %}
    }
}

fn watch_at(key_head: u32, query: Query, i: u32) {
    watch_vec4(q_get4(q_place(row_of(key_head, min(i / KEY_VEC4S, params.rows - 1u))) + i % KEY_VEC4S));
    watch_vec4(k_get4(k_place(query, i / KEY_VEC4S) + i % KEY_VEC4S));
    watch_vec4(v_get4(v_place(query, i / VALUE_VEC4S) + i % VALUE_VEC4S));
}
