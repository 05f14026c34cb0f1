#import common/boxes/plain_first.wgsl, recurrent/time.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// sums[direction, row, column] = vectors[direction, row] . matrix[direction, column] + bias[direction, column].
// A row is one step of one sequence.
// A team of LANES threads takes a tile of ROWS by COLUMNS sums, so each value is loaded once for all of them.
// The sums stay Wide: two that overflow with opposite signs must still cancel in the cell.

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const ROWS = {{ rows }}u;
const COLUMNS = {{ columns }}u;

alias Totals = array<Acc, ROWS * COLUMNS>;
{% if lanes > 1 %}
var<workgroup> shares: array<Totals, WORKGROUP>;
{% endif %}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let team = min(flat_thread(thread) / LANES, params.teams - 1u);
    let lane = thread.local % LANES;
    let tiles = (params.columns + COLUMNS - 1u) / COLUMNS;
    let column = team % tiles * COLUMNS;
    let first_row = team / tiles % params.blocks * ROWS;
    let direction = team / tiles / params.blocks;

    var totals = lane_totals(direction, first_row, column, lane, false);
    if {% for at in range(rows * columns) %}is_doubtful(totals[{{ at }}]){{ " || " if not loop.last }}{% endfor %} {
        totals = lane_totals(direction, first_row, column, lane, true);
    }
{% if lanes > 1 %}
    shares[thread.local] = totals;
    workgroupBarrier();
{% endif %}
    if flat_thread(thread) / LANES != team {
        return;
    }
    for (var at = lane; at < min(ROWS, params.rows - first_row) * COLUMNS; at += LANES) {
        if column + at % COLUMNS >= params.columns {
            continue;
        }
        let place = params.first_column + column + at % COLUMNS;
        var sum = widen(bias_get((2u * direction + params.bias_half) * params.width + place));
{% if lanes > 1 %}
        for (var other = 0u; other < LANES; other++) {
            sum = wide_add(sum, to_wide(shares[thread.local - lane + other][at]));
        }
{% else %}
        sum = wide_add(sum, to_wide(totals[at]));
{% endif %}
        sums[(direction * params.rows + first_row + at / COLUMNS) * params.width + place] = sum;
    }
}

fn lane_totals(direction: u32, first_row: u32, column: u32, lane: u32, careful: bool) -> Totals {
{% for c in range(columns) %}
    let column{{ c }} = params.first_column + min(column + {{ c }}u, params.columns - 1u);
    let weights{{ c }} = (direction * params.width + column{{ c }}) * params.depth;
{% endfor %}
    var totals = Totals();
    var smallest = 0xffffffffu;
{% for row in range(rows) %}
    let start{{ row }} = start_of(direction, min(first_row + {{ row }}u, params.rows - 1u));
{% endfor %}
    for (var k = lane; k < params.depth; k += LANES) {
{% for c in range(columns) %}
        let weight{{ c }} = matrix_get(weights{{ c }} + k);
        smallest = min(smallest, size_key(weight{{ c }}));
{% endfor %}
{% for row in range(rows) %}
        let value{{ row }} = vectors_get(start{{ row }} + k);
        smallest = min(smallest, size_key(value{{ row }}));
  {% for c in range(columns) %}
    {% set total = "totals[%d]" % (row * columns + c) %}
        {{ total }} = merge({{ total }}, weigh(weight{{ c }}, lift(value{{ row }}, careful), careful), careful);
  {% endfor %}
{% endfor %}
    }
{% if not naive %}
    // A subnormal times a huge number matters to a sum of any size, so it makes a plain one doubtful.
    if !careful && smallest < size_key(power_of_two(1 - BIAS)) {
        totals[0].value = not_a_number();
    }
{% endif %}
    return totals;
}

fn start_of(direction: u32, row: u32) -> u32 {
    let sequence = row % vectors_shape(2u);
    let time = time_of(params.first_step + row / vectors_shape(2u), direction, sequence);
    return vectors_offset(vectors_Indices(direction, time, sequence));
}

// Sorts by size, but with zero last.
fn size_key(x: Real) -> u32 { return ((high_word(x) << 1u) | min(low_word(x), 1u)) - 1u; }
