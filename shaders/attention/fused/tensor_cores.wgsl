#import attention/fused/lines.wgsl, attention/fused/plain.wgsl, attention/fused/work.wgsl, lib/floats.wgsl, lib/grid.wgsl
// float16 Attention in one pass, with an online softmax and both products on tensor cores (Dao, "FlashAttention-2",
// 2023). Each subgroup takes SIDE queries past the keys, KEYS at a time. WGSL hides which thread holds which element of
// a fragment, so all that is done row by row goes through workgroup memory: the scores come out, and their terms go in.
// The weighted sums stay in fragments. They only come out to be rescaled when a row's max has risen by more than SLACK.
// A term has more digits than a float16, so it goes in as two: its nearest float16, and what that lacks.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
// A fragment's place depends on the subgroup's number, which is the same for all its threads.
diagnostic(off, chromium.subgroup_matrix_uniformity);
{# Each fragment has a name, since NVIDIA keeps an array of them in memory. #}
{% set depths, keys = range(tiling.fragments(4 * key_vec4s)), range(tiling.fragments(tiling.tile_keys)) %}
{% set columns = range(tiling.fragments(4 * value_vec4s)) %}

const SIDE = {{ tiling.side }}u;
const ROWS = {{ tiling.tile_rows }}u;
const KEYS = {{ tiling.tile_keys }}u;
const LANES = {{ tiling.lanes }}u;  // the threads that share a row
const WORKGROUP = ROWS * LANES;
const KEY_FRAGMENTS = (4u * KEY_VEC4S + SIDE - 1u) / SIDE;  // along a query or a key
const VALUE_FRAGMENTS = (4u * VALUE_VEC4S + SIDE - 1u) / SIDE;
const OWN_VEC4S = KEYS / 4u / LANES;  // a thread's part of a row of the tile
const ROW_PITCH = KEYS / 4u + 1u;
// Terms and their rests are scaled up to the top of float16's range. What is lost lies 2^50 below a row's largest term.
const TERM_LIFT = 14u;
const SLACK = 1.38;  // A term may be e^SLACK times 2^TERM_LIFT, which is just inside that range.
const REST_SCALE = 2048.0;

alias Left = subgroup_matrix_left<f16, SIDE, SIDE>;
alias Right = subgroup_matrix_right<f16, SIDE, SIDE>;
alias Result = subgroup_matrix_result<f32, SIDE, SIDE>;

var<workgroup> rows: array<Piece, ROWS * ROW_PITCH>;
var<workgroup> rescales: array<u32, ROWS / SIDE>;  // whether each subgroup must
var<private> highest: f32 = LOWEST;  // of the row's logits so far
var<private> row_max: f32 = LOWEST;  // what the terms are measured from, which may lag behind that
var<private> own_row_sum: f32 = 0.0;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup) {
    let work = work_of(grid);
    if work.rank >= params.tiles * params.splits {
        return;
    }
    let local = subgroup.index * SIDE * LANES + subgroup.lane;
    let band = subgroup.index * SIDE;  // the subgroup's first row
    let row = band + subgroup.lane % SIDE;
    let lane = subgroup.lane / SIDE;
    let query = row_of(work.key_head, min(work.corner + row, params.rows - 1u));

    {% for d in depths %}var queries{{ d }} = Left(); {% endfor +%}
    {% for j in columns %}var sums{{ j }} = Result(); {% endfor +%}
    for (var first = 0u; first < ROWS; first += KEYS) {
        fetch_q(local, work.key_head, work.corner + first);
        stage(local, KEY_VEC4S);
        workgroupBarrier();
        if band - first < KEYS {
{% for d in depths %}
            queries{{ d }} = subgroupMatrixLoad<Left, row_major>(&lines, line_place(band - first, {{ d }}u), PITCH);
{% endfor %}
        }
        workgroupBarrier();
    }

    fetch_k(local, work.earliest, work.first);
    for (var start = work.first; start < work.end; start += KEYS) {
        stage(local, KEY_VEC4S);
        workgroupBarrier();
        // Outside a branch, NVIDIA's compiler moves these loads to where they are needed, and waits for them there.
        if start < params.keys {
            fetch_v(local, work.earliest, start);
        }
{% for k in keys %}
        var scores{{ k }} = Result();
  {% for d in depths %}
        scores{{ k }} = subgroupMatrixMultiplyAccumulate(queries{{ d }}, keys_at({{ k }}u, {{ d }}u), scores{{ k }});
  {% endfor %}
        put(band, {{ k }}u, scores{{ k }});
{% endfor %}
        workgroupBarrier();
        stage(local, VALUE_VEC4S);
        let rescale = make_terms(row, lane, query, start, is_all_open(work, start));
        let must_rescale = subgroupAny(rescale != 1.0) && start != work.first;
        if subgroup.lane == 0u {
            rescales[subgroup.index] = u32(must_rescale);
        }
        let is_due = is_any(workgroupUniformLoad(&rescales));
        if start + KEYS < work.end {
            fetch_k(local, work.earliest, start + KEYS);
        }
{% for k in keys %}
        let terms{{ k }} = terms_at(band, {{ 2 * k }}u);
        let rests{{ k }} = terms_at(band, {{ 2 * k + 1 }}u);
{% endfor %}
        if is_due {
{% for batch in columns | batch(keys | length) %}
            workgroupBarrier();
            {% for j in batch %}put(band, {{ loop.index0 }}u, sums{{ j }}); {% endfor +%}
            workgroupBarrier();
            rescale_row(row, lane, rescale);
            workgroupBarrier();
            {% for j in batch %}sums{{ j }} = sums_at(band, {{ loop.index0 }}u); {% endfor +%}
{% endfor %}
        }
{% for j in columns %}
        sums{{ j }} = with_values(sums{{ j }}{% for k in keys %}, terms{{ k }}, rests{{ k }}, values_at({{ k }}u, {{ j }}u){% endfor %});
{% endfor %}
        workgroupBarrier();
    }

    for (var gap = SIDE; gap < SIDE * LANES; gap *= 2u) {
        own_row_sum += subgroupShuffleXor(own_row_sum, gap);
    }
{% for batch in columns | batch(keys | length) %}
    {% for j in batch %}put(band, {{ loop.index0 }}u, sums{{ j }}); {% endfor +%}
    workgroupBarrier();
    store_row(work, row, lane, {{ loop.index0 }}u * KEYS / 4u);
    workgroupBarrier();
{% endfor %}
    watch_skipped(local, work);
    report();
}

fn put(band: u32, k: u32, fragment: Result) { subgroupMatrixStore<row_major>(&rows, band * ROW_PITCH + k * SIDE / 4u, fragment, ROW_PITCH); }
fn sums_at(band: u32, k: u32) -> Result { return subgroupMatrixLoad<Result, row_major>(&rows, band * ROW_PITCH + k * SIDE / 4u, ROW_PITCH); }
fn terms_at(band: u32, k: u32) -> Left { return subgroupMatrixLoad<Left, row_major>(&rows, band * ROW_PITCH + k * SIDE / 8u, ROW_PITCH); }
fn keys_at(k: u32, d: u32) -> Right { return subgroupMatrixLoad<Right, col_major>(&lines, line_place(k * SIDE, d), PITCH); }
fn values_at(k: u32, column: u32) -> Right { return subgroupMatrixLoad<Right, row_major>(&lines, line_place(k * SIDE, column), PITCH); }

fn is_any(flags: array<u32, ROWS / SIDE>) -> bool {
    var found = 0u;
    for (var i = 0u; i < ROWS / SIDE; i++) {
        found |= flags[i];
    }
    return found != 0u;
}

// Puts this thread's terms in the place of its scores. Gives the factor by which the row's earlier sums shrink.
fn make_terms(row: u32, lane: u32, query: Query, start: u32, is_open: bool) -> f32 {
    let first = row * ROW_PITCH + lane * OWN_VEC4S;
    var logits = array<Vec4, OWN_VEC4S>();
    var all_products = Vec4();
    for (var i = 0u; i < OWN_VEC4S; i++) {
        let products = bitcast<Vec4>(rows[first + i]);
        all_products += products;
        logits[i] = scaled_scores(products);
    }
    needs_fallback |= !is_finite(sum4(all_products));
    if !is_open {
        for (var i = 0u; i < OWN_VEC4S; i++) {
            logits[i] = masked(logits[i], query, start + 4u * (lane * OWN_VEC4S + i));
        }
    }

    for (var i = 0u; i < OWN_VEC4S; i++) {
        highest = max(highest, largest(logits[i]));
    }
    for (var gap = SIDE; gap < SIDE * LANES; gap *= 2u) {
        highest = max(highest, subgroupShuffleXor(highest, gap));
    }
    // If one of the subgroup's rows must catch up, the others do so at no cost.
    let old_row_max = row_max;
    row_max = select(row_max, highest, subgroupAny(highest - row_max > SLACK));
    let rescale = select(decay(old_row_max - row_max, 0u), 1.0, row_max == old_row_max);
    own_row_sum *= rescale;
    for (var i = 0u; i < OWN_VEC4S / 2u; i++) {
        let parts = array(parts_of(logits[2u * i]), parts_of(logits[2u * i + 1u]));
        let at = first + i + i / (SIDE / 8u) * (SIDE / 8u);
        rows[at] = Piece(parts[0].xy, parts[1].xy);
        rows[at + SIDE / 8u] = Piece(parts[0].zw, parts[1].zw);
    }
    return rescale;
}

// Four terms as float16, and then their rests.
fn parts_of(logits: Vec4) -> vec4<u32> {
    let terms = terms_of(logits, row_max, TERM_LIFT);
    own_row_sum += sum4(terms);
    let nearest = vec2(pack_float16(terms.xy), pack_float16(terms.zw)) ^ vec2(params.opaque_zero);
    let rests = (terms - Vec4(unpack_float16(nearest.x), unpack_float16(nearest.y))) * REST_SCALE;
    return vec4(nearest, pack_float16(rests.xy), pack_float16(rests.zw));
}

// Adds the tile's terms times one fragment's width of V. The sums take on the rests' scale while those are added.
fn with_values(before: Result{% for k in keys %}, terms{{ k }}: Left, rests{{ k }}: Left, values{{ k }}: Right{% endfor %}) -> Result {
    var sums = subgroupMatrixScalarMultiply(before, REST_SCALE);
{% for k in keys %}
    sums = subgroupMatrixMultiplyAccumulate(rests{{ k }}, values{{ k }}, sums);
{% endfor %}
    sums = subgroupMatrixScalarMultiply(sums, 1.0 / REST_SCALE);
{% for k in keys %}
    sums = subgroupMatrixMultiplyAccumulate(terms{{ k }}, values{{ k }}, sums);
{% endfor %}
    return sums;
}

// These two take KEYS columns of the sums at a time, since a row in workgroup memory holds no more.
fn rescale_row(row: u32, lane: u32, rescale: f32) {
    for (var i = 0u; i < OWN_VEC4S; i++) {
        let at = row * ROW_PITCH + i * LANES + lane;
        rows[at] = bitcast<Piece>(bitcast<Vec4>(rows[at]) * rescale);
    }
}

fn store_row(work: Work, row: u32, lane: u32, first: u32) {
    let lift = power_of_two(i32(LIFT - TERM_LIFT));
    for (var i = 0u; i < OWN_VEC4S; i++) {
        let column = i * LANES + lane;
        let sums = bitcast<Vec4>(rows[row * ROW_PITCH + column]);
        needs_fallback |= (first + column < VALUE_VEC4S) & !is_finite(sum4(sums));
        store(work.key_head, work.corner + row, work.split, first + column, sums * lift, row_max, own_row_sum * lift);
    }
}
