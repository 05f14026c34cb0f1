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
{% set depths, keys = range(tiling.fragments(4 * key_quads)), range(tiling.fragments(tiling.tile_keys)) %}

const SIDE = {{ tiling.side }}u;
const ROWS = {{ tiling.tile_rows }}u;
const KEYS = {{ tiling.tile_keys }}u;
const LANES = {{ tiling.lanes }}u;  // the threads that share a row
const WORKGROUP = ROWS * LANES;
const KEY_FRAGMENTS = (4u * KEY_QUADS + SIDE - 1u) / SIDE;  // along a query or a key
const VALUE_FRAGMENTS = (4u * VALUE_QUADS + SIDE - 1u) / SIDE;
const OWN_QUADS = KEYS / 4u / LANES;  // a thread's part of a row of the tile
const SUM_QUADS = (VALUE_QUADS + LANES - 1u) / LANES;
const ROW_PITCH = KEYS / 4u + 1u;
// Terms and their rests are scaled up to the top of float16's range. What is lost lies 2^51 below a row's top term.
const TERM_LIFT = 15u;
const REST_SCALE = 2048.0;

alias Left = subgroup_matrix_left<f16, SIDE, SIDE>;
alias Right = subgroup_matrix_right<f16, SIDE, SIDE>;
alias Result = subgroup_matrix_result<f32, SIDE, SIDE>;

var<workgroup> rows: array<Piece, ROWS * ROW_PITCH>;
var<private> top: f32 = LOWEST;
var<private> own_total: f32 = 0.0;
var<private> sums: array<Quad, SUM_QUADS> = array<Quad, SUM_QUADS>();

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup) {
    let work = work_of(grid);
    if work.turn >= params.tiles * params.chunks {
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
        stage(local, KEY_QUADS);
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
        stage(local, KEY_QUADS);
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
        stage(local, VALUE_QUADS);
        let fade = make_terms(row, lane, query, start, is_all_open(work, start));
        workgroupBarrier();
        if start + KEYS < work.end {
            fetch_k(local, work.earliest, start + KEYS);
        }
        add_values(band, row, lane, fade);
    }

    for (var gap = SIDE; gap < SIDE * LANES; gap *= 2u) {
        own_total += subgroupShuffleXor(own_total, gap);
    }
    let lift = power_of_two(i32(LIFT - TERM_LIFT));
    for (var i = 0u; i < SUM_QUADS; i++) {
        needs_care |= !is_finite(total(sums[i]));
        store(work.key_head, work.corner + row, work.chunk, i * LANES + lane, sums[i] * lift, top, own_total * lift);
    }
    watch_skipped(local, work);
    report();
}

fn keys_at(k: u32, d: u32) -> Right { return subgroupMatrixLoad<Right, col_major>(&lines, line_place(k * SIDE, d), PITCH); }
fn put(band: u32, k: u32, fragment: Result) { subgroupMatrixStore<row_major>(&rows, band * ROW_PITCH + k * SIDE / 4u, fragment, ROW_PITCH); }

// Puts this thread's terms in the place of its scores. Gives the factor by which the row's earlier sums shrink.
fn make_terms(row: u32, lane: u32, query: Query, start: u32, is_open: bool) -> f32 {
    let first = row * ROW_PITCH + lane * OWN_QUADS;
    var logits = array<Quad, OWN_QUADS>();
    var all_products = Quad();
    for (var i = 0u; i < OWN_QUADS; i++) {
        let products = bitcast<Quad>(rows[first + i]);
        all_products += products;
        logits[i] = scaled_scores(products);
    }
    needs_care |= !is_finite(total(all_products));
    if !is_open {
        for (var i = 0u; i < OWN_QUADS; i++) {
            logits[i] = masked(logits[i], query, start + 4u * (lane * OWN_QUADS + i));
        }
    }

    let old_top = top;
    for (var i = 0u; i < OWN_QUADS; i++) {
        top = max(top, largest(logits[i]));
    }
    for (var gap = SIDE; gap < SIDE * LANES; gap *= 2u) {
        top = max(top, subgroupShuffleXor(top, gap));
    }
    let fade = decay(old_top - top, 0u);
    own_total *= fade;
    for (var i = 0u; i < OWN_QUADS / 2u; i++) {
        let parts = array(parts_of(logits[2u * i]), parts_of(logits[2u * i + 1u]));
        let at = first + i + i / (SIDE / 8u) * (SIDE / 8u);
        rows[at] = Piece(parts[0].xy, parts[1].xy);
        rows[at + SIDE / 8u] = Piece(parts[0].zw, parts[1].zw);
    }
    return fade;
}

// Four terms as float16, and then their rests.
fn parts_of(logits: Quad) -> vec4<u32> {
    let terms = terms_of(logits, top, TERM_LIFT);
    own_total += total(terms);
    let nearest = vec2(pack_float16(terms.xy), pack_float16(terms.zw)) ^ vec2(params.opaque_zero);
    let rests = (terms - Quad(unpack_float16(nearest.x), unpack_float16(nearest.y))) * REST_SCALE;
    return vec4(nearest, pack_float16(rests.xy), pack_float16(rests.zw));
}

// KEYS columns at a time, since a row in workgroup memory holds no more.
fn add_values(band: u32, row: u32, lane: u32, fade: f32) {
{% for k in keys %}
    let terms{{ k }} = subgroupMatrixLoad<Left, row_major>(&rows, band * ROW_PITCH + {{ 2 * k }}u * SIDE / 8u, ROW_PITCH);
    let rests{{ k }} = subgroupMatrixLoad<Left, row_major>(&rows, band * ROW_PITCH + {{ 2 * k + 1 }}u * SIDE / 8u, ROW_PITCH);
{% endfor %}
{% for columns in range(tiling.fragments(4 * value_quads)) | batch(keys | length) %}
  {% for j in columns %}
    let product{{ j }} = weighted({% for k in keys %}terms{{ k }}, rests{{ k }}, {% endfor %}{{ j }}u);
  {% endfor %}
    workgroupBarrier();
  {% for j in columns %}
    put(band, {{ loop.index0 }}u, product{{ j }});
  {% endfor %}
    workgroupBarrier();
    add_to_sums(row, lane, {{ loop.index0 }}u * OWN_QUADS, fade);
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

fn add_to_sums(row: u32, lane: u32, first: u32, fade: f32) {
    for (var i = 0u; i < min(OWN_QUADS, SUM_QUADS - first); i++) {
        sums[first + i] = fma(sums[first + i], Quad(fade), bitcast<Quad>(rows[row * ROW_PITCH + i * LANES + lane]));
    }
}
