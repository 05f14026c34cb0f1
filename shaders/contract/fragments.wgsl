{# How the operands of tensor_cores.wgsl reach workgroup memory, and from there its fragments. #}
#import contract/axes.wgsl, contract/numbers.wgsl
// For a plug-in whose staged operands can make a sum go wrong.
fn fixed_up(sums: Vec4, row: u32, column: u32, terms: vec2<u32>) -> Vec4 { return sums; }

// A thread's piece among those of lines that are so many pieces long. Eight neighbours store theirs at once, so two
// short lines are taken four apart, where they share no memory bank.
fn piece_of(local: u32, i: u32, length: u32) -> u32 {
    return select(local, (local & ~28u) | ((local & 4u) << 2u) | ((local & 24u) >> 1u), length == 4u && WORKGROUP % 32u == 0u) + i * WORKGROUP;
}
{% for name, side, role, along_terms, width, is_regular in feeds %}
  {% set NAME, AXIS, SIZE = (name | upper, "M", "BLOCK_M") if name == "a" else (name | upper, "N", "BLOCK_N") %}
  {% set Fragment, Run = role | capitalize, "vec%d<u32>" % (width // 2) %}

// A line of {{ name }} holds {{ "the terms of one of its " ~ side if along_terms else "one term of all its " ~ side }}. The gap after it spreads the lines over the memory banks.
const {{ NAME }}_LINES = {{ SIZE if along_terms else "BLOCK_K" }};
const {{ NAME }}_LENGTH = {{ "BLOCK_K" if along_terms else SIZE }} / 8u;
const {{ NAME }}_PITCH = {{ NAME }}_LENGTH + 1u;
const {{ NAME }}_PIECES = {{ SIZE }} * BLOCK_K / 8u / WORKGROUP;  // for each thread
const {{ NAME }}_RUNS = {{ NAME }}_PIECES * {{ 8 // width }}u;  // which it reads in runs of {{ width }} elements
var<private> {{ name }}_places: array<u32, {{ NAME }}_RUNS> = array<u32, {{ NAME }}_RUNS>();
var<private> {{ name }}_runs: array<{{ Run }}, {{ NAME }}_RUNS> = array<{{ Run }}, {{ NAME }}_RUNS>();

// Where a thread's run starts in the tile: along the {{ side }}, and along the terms.
fn {{ name }}_spot(local: u32, run: u32) -> vec2<u32> {
    let piece = piece_of(local, run * {{ width }}u / 8u, {{ NAME }}_LENGTH);
    return vec2(piece / {{ NAME }}_LENGTH, piece % {{ NAME }}_LENGTH * 8u + run * {{ width }}u % 8u){{ ".yx" if not along_terms }};
}

// Past the matrix's edge the last {{ side }} repeat.
fn {{ name }}_set_offsets(local: u32, matrix: u32, corner: u32) {
    let last = (params.{{ AXIS }} - 1u){{ " / %du * %du" % (width, width) if not along_terms }};
    for (var run = 0u; run < {{ NAME }}_RUNS; run++) {
        let spot = {{ name }}_spot(local, run);
        let offsets = {{ name }}_batch_offsets(matrix) + {{ name }}_side_offsets(min(corner + spot.x, last)){{ " + %s_sum_offsets(spot.y)" % name if is_regular }};
        {{ name }}_places[run] = offsets.x / {{ width }}u;
    }
}

fn {{ name }}_fetch(local: u32, start: u32, end: u32) {
    for (var run = 0u; run < {{ NAME }}_RUNS; run++) {
  {% if is_regular %}
        // Every step is whole, and its terms lie as those of the first do.
        {{ name }}_runs[run] = {{ name }}_words[{{ name }}_places[run] + {{ name }}_sum_offsets(min(start, params.K - BLOCK_K)).x / {{ width }}u];
  {% elif not unrolled %}
        // With a branch for each load, Mesa takes minutes to compile a large tile.
        let term = start + {{ name }}_spot(local, run).y;
        let words = {{ name }}_words[{{ name }}_places[run] + {{ name }}_sum_offsets(select(0u, term, term < end)).x / {{ width }}u];
        {{ name }}_runs[run] = select({{ Run }}(), words, term < end);
  {% else %}
        let term = start + {{ name }}_spot(local, run).y;
        {{ name }}_runs[run] = {{ Run }}();
        if term < end {
            {{ name }}_runs[run] = {{ name }}_words[{{ name }}_places[run] + {{ name }}_sum_offsets(term).x / {{ width }}u];
        }
  {% endif %}
    }
}

fn {{ name }}_stage(local: u32, first: u32) {
    for (var i = 0u; i < {{ NAME }}_PIECES; i++) {
        let piece = piece_of(local, i, {{ NAME }}_LENGTH);
        staged[first + piece + piece / {{ NAME }}_LENGTH] = {{ "%s_runs[i]" % name if width == 8 else "Piece(%s_runs[2u * i], %s_runs[2u * i + 1u])" % (name, name) }};
    }
}

fn {{ name }}_fragment(first: u32, side: u32, term: u32) -> {{ Fragment }} {
    let at = first + {{ "side * %s_PITCH + term / 8u" % NAME if along_terms else "term * %s_PITCH + side / 8u" % NAME }};
    return subgroupMatrixLoad<{{ Fragment }}, {{ "row_major" if along_terms == (role == "left") else "col_major" }}>(&staged, at, {{ NAME }}_PITCH);
}
{% endfor %}
