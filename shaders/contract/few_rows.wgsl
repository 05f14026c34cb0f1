#import common/blocks.wgsl, contract/axes.wgsl, contract/numbers.wgsl, contract/range.wgsl, contract/storing.wgsl
#import lib/grid.wgsl
// A product of a few rows with a large matrix, where reading that matrix takes all the time. A team of LANES threads
// makes four neighbouring columns of BLOCK_M rows. A thread reads four terms of those columns at a time, once for all rows.
{% set rows = range(block_rows) %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const TEAMS = WORKGROUP / LANES;
const BLOCK_M = {{ block_rows }}u;
// So many of a team's threads are neighbours, and read neighbouring terms. The next ones are another team's.
const RUN = {{ "8u" if along_terms else "1u" }};
const HALF = WORKGROUP / 2u;
const COLUMN_GAP = 1u;

var<workgroup> parts: array<Vec4, BLOCK_M * HALF>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let team = thread.local / RUN % TEAMS;
    let lane = thread.local / (RUN * TEAMS) * RUN + thread.local % RUN;
    // Workgroups that read the same columns are neighbours, so all but the first find them in the cache.
    let group = flat_group(thread);
    let tile = vec2(group % params.tiles.x, group / params.tiles.x % params.tiles.y);
    let matrix = group / (params.tiles.x * params.tiles.y);
    let split = matrix / params.batches;
    let row = tile.x * BLOCK_M;
    let column = (tile.y * TEAMS + team) * 4u;

{% for i in rows %}
    let a{{ i }} = (a_batch_offsets(matrix % params.batches) + a_side_offsets(min(row + {{ i }}u, params.M - 1u))).x / 4u;
    var sums{{ i }} = Vec4();
{% endfor %}
    let b = column_places(b_batch_offsets(matrix % params.batches).x, column);
    let end = select(0u, min((split + 1u) * params.span, params.K), split < params.splits);
    let first = split * params.span + 4u * lane;
    var next = block_at(b, min(first, params.K - 4u));
    for (var k = first; k < end; k += 4u * LANES) {
        let block = next;
        if k + 4u * LANES < end {
            next = block_at(b, k + 4u * LANES);
        }
        let at = a_sum_offsets(k).x / 4u;
{% for i in rows %}
        let terms{{ i }} = a_get4(a{{ i }} + at);
        sums{{ i }} = add_product(sums{{ i }}, block, terms{{ i }});
{% endfor %}
{% if watches %}
        watch_vec4(block[0]); watch_vec4(block[1]); watch_vec4(block[2]); watch_vec4(block[3]);
        // One of the workgroups that share these rows watches them.
        if tile.y == 0u {
            {% for i in rows %}watch_vec4(terms{{ i }});{{ " " if not loop.last }}{% endfor +%}
        }
{% endif %}
    }

    // One half of the threads adds to the other's sums, since workgroup memory limits how many workgroups share a core.
    if thread.local >= HALF {
        {% for i in rows %}parts[{{ i }}u * HALF + thread.local - HALF] = sums{{ i }};{{ " " if not loop.last }}{% endfor +%}
    }
    workgroupBarrier();
    if thread.local < HALF {
        {% for i in rows %}parts[{{ i }}u * HALF + thread.local] += sums{{ i }};{{ " " if not loop.last }}{% endfor +%}
    }
    workgroupBarrier();
    if lane < BLOCK_M && split < params.splits {
        let origin = batch_offsets(matrix % params.batches) + vec4(0u, 0u, split * params.outputs, 0u);
        store_vec4(origin, row + lane, columns_from(column), team_total(lane * HALF + team * RUN));
    }
{% if watches %}
    report_range();
{% endif %}
}

fn team_total(first: u32) -> Vec4 {
    var total = Vec4();
    for (var lane = 0u; lane < LANES / 2u; lane++) {
        total += parts[first + lane / RUN * TEAMS * RUN + lane % RUN];
    }
    return total;
}

// A block holds four columns for each of four terms. Past the matrix's edge the last columns repeat.
{% if along_terms %}
fn column_places(base: u32, first: u32) -> vec4<u32> {
    let at = min(first + vec4(0u, 1u, 2u, 3u), vec4(params.N - 1u));
    return (base + vec4(b_side_offsets(at.x).x, b_side_offsets(at.y).x, b_side_offsets(at.z).x, b_side_offsets(at.w).x)) / 4u;
}

fn block_at(places: vec4<u32>, k: u32) -> Block {
    let at = places + b_sum_offsets(k).x / 4u;
    return transpose(Block(b_get4(at.x), b_get4(at.y), b_get4(at.z), b_get4(at.w)));
}
{% else %}
fn column_places(base: u32, first: u32) -> u32 { return (base + b_side_offsets(min(first, params.N - 4u)).x) / 4u; }
fn block_at(place: u32, k: u32) -> Block { return Block(term_at(place, k), term_at(place, k + 1u), term_at(place, k + 2u), term_at(place, k + 3u)); }
fn term_at(place: u32, k: u32) -> Vec4 { return b_get4(place + b_sum_offsets(k).x / 4u); }
{% endif %}
