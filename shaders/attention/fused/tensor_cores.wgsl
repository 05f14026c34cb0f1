#import attention/fused/lines.wgsl, attention/fused/plain.wgsl, attention/fused/work.wgsl, lib/floats.wgsl, lib/grid.wgsl
// float16 Attention in one pass, with an online softmax, and with both products on tensor cores. Each subgroup takes SIDE
// queries past the keys, KEYS at a time. WGSL hides which thread holds which element of a fragment, so everything that
// is done row by row goes through workgroup memory: the scores come out, their terms go in, and the terms times V come
// out again, to be added to sums that the row's own threads keep.
// A term has more digits than a float16, so it goes in as two: its nearest float16, and what that lacks.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
// A fragment's place depends on the subgroup's number, which is the same for all its threads.
diagnostic(off, chromium.subgroup_matrix_uniformity);
{# Each fragment has a name, since NVIDIA keeps an array of them in memory. #}
{% set depths, keys = range(tiling.fragments(4 * key_vec4s)), range(tiling.fragments(tiling.tile_keys)) %}

const SIDE = {{ tiling.side }}u;
const ROWS = {{ tiling.tile_rows }}u;
const KEYS = {{ tiling.tile_keys }}u;
const LANES = {{ tiling.lanes }}u;  // the threads that share a row
const WORKGROUP = ROWS * LANES;
const KEY_FRAGMENTS = (4u * KEY_VEC4S + SIDE - 1u) / SIDE;  // along a query or a key
const VALUE_FRAGMENTS = (4u * VALUE_VEC4S + SIDE - 1u) / SIDE;
const OWN_VEC4S = KEYS / 4u / LANES;  // a thread's part of a row of the tile
const SUM_VEC4S = (VALUE_VEC4S + LANES - 1u) / LANES;
const ROW_PITCH = KEYS / 4u + 1u;
// Terms and their rests are scaled up to the top of float16's range. What is lost lies 2^51 below a row's largest term.
const TERM_LIFT = 15u;
const REST_SCALE = 2048.0;

alias Left = subgroup_matrix_left<f16, SIDE, SIDE>;
alias Right = subgroup_matrix_right<f16, SIDE, SIDE>;
alias Result = subgroup_matrix_result<f32, SIDE, SIDE>;

var<workgroup> rows: array<Piece, ROWS * ROW_PITCH>;
var<private> row_max: f32 = LOWEST;
var<private> own_row_sum: f32 = 0.0;
var<private> sums: array<Vec4, SUM_VEC4S> = array<Vec4, SUM_VEC4S>();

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

    {% for d in depths %}var queries{{ d }} = Left();{{ " " if not loop.last }}{% endfor +%}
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
        {% for k in keys %}var scores{{ k }} = Result();{{ " " if not loop.last }}{% endfor +%}
{% for d in depths %}
  {% for k in keys %}
        scores{{ k }} = subgroupMatrixMultiplyAccumulate(queries{{ d }}, keys_at({{ k }}u, {{ d }}u), scores{{ k }});
  {% endfor %}
{% endfor %}
{% for k in keys %}
        put(band, {{ k }}u, scores{{ k }});
{% endfor %}
        workgroupBarrier();
        stage(local, VALUE_VEC4S);
        let rescale = make_terms(row, lane, query, start, is_all_open(work, start));
        workgroupBarrier();
        if start + KEYS < work.end {
            fetch_k(local, work.earliest, start + KEYS);
        }
        add_values(band, row, lane, rescale);
    }

    for (var gap = SIDE; gap < SIDE * LANES; gap *= 2u) {
        own_row_sum += subgroupShuffleXor(own_row_sum, gap);
    }
    let lift = power_of_two(i32(LIFT - TERM_LIFT));
    for (var i = 0u; i < SUM_VEC4S; i++) {
        needs_fallback |= !is_finite(sum4(sums[i]));
        store(work.key_head, work.corner + row, work.split, i * LANES + lane, sums[i] * lift, row_max, own_row_sum * lift);
    }
    watch_skipped(local, work);
    report();
}

fn keys_at(k: u32, d: u32) -> Right { return subgroupMatrixLoad<Right, col_major>(&lines, line_place(k * SIDE, d), PITCH); }
fn put(band: u32, k: u32, fragment: Result) { subgroupMatrixStore<row_major>(&rows, band * ROW_PITCH + k * SIDE / 4u, fragment, ROW_PITCH); }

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

    let old_row_max = row_max;
    for (var i = 0u; i < OWN_VEC4S; i++) {
        row_max = max(row_max, largest(logits[i]));
    }
    for (var gap = SIDE; gap < SIDE * LANES; gap *= 2u) {
        row_max = max(row_max, subgroupShuffleXor(row_max, gap));
    }
    let rescale = decay(old_row_max - row_max, 0u);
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

// KEYS columns at a time, since a row in workgroup memory holds no more.
fn add_values(band: u32, row: u32, lane: u32, rescale: f32) {
{% for k in keys %}
    let terms{{ k }} = subgroupMatrixLoad<Left, row_major>(&rows, band * ROW_PITCH + {{ 2 * k }}u * SIDE / 8u, ROW_PITCH);
    let rests{{ k }} = subgroupMatrixLoad<Left, row_major>(&rows, band * ROW_PITCH + {{ 2 * k + 1 }}u * SIDE / 8u, ROW_PITCH);
{% endfor %}
{% for columns in range(tiling.fragments(4 * value_vec4s)) | batch(keys | length) %}
  {% for j in columns %}
    let product{{ j }} = weighted({% for k in keys %}terms{{ k }}, rests{{ k }}, {% endfor %}{{ j }}u);
  {% endfor %}
    workgroupBarrier();
  {% for j in columns %}
    put(band, {{ loop.index0 }}u, product{{ j }});
  {% endfor %}
    workgroupBarrier();
    add_to_sums(row, lane, {{ loop.index0 }}u * OWN_VEC4S, rescale);
{% endfor %}
}

// The tile's terms times one fragment's width of V.
fn weighted({% for k in keys %}terms{{ k }}: Left, rests{{ k }}: Left, {% endfor %}column: u32) -> Result {
    var product = Result();
{% for k in keys %}
    let values{{ k }} = subgroupMatrixLoad<Right, row_major>(&lines, line_place({{ k }}u * SIDE, column), PITCH);
    product = subgroupMatrixMultiplyAccumulate(rests{{ k }}, values{{ k }}, product);
{% endfor %}
    product = subgroupMatrixScalarMultiply(product, 1.0 / REST_SCALE);
{% for k in keys %}
    product = subgroupMatrixMultiplyAccumulate(terms{{ k }}, values{{ k }}, product);
{% endfor %}
    return product;
}

fn add_to_sums(row: u32, lane: u32, first: u32, rescale: f32) {
    for (var i = 0u; i < min(OWN_VEC4S, SUM_VEC4S - first); i++) {
        sums[first + i] = fma(sums[first + i], Vec4(rescale), bitcast<Vec4>(rows[row * ROW_PITCH + i * LANES + lane]));
    }
}
