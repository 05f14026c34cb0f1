// A matrix product in tiles. A workgroup computes TILE x TILE outputs, {{ 4 * quads }} x {{ 4 * quads }} in each thread's
// registers. Each step stages DEPTH terms of the sum in workgroup memory, where every thread reads them.
{% set Q = range(quads) %}

const TILE = {{ tile }}u;
const DEPTH = {{ depth }}u;
const SIDE = TILE / {{ 4 * quads }}u;  // threads along a tile's side
const WORKGROUP = SIDE * SIDE;

alias Quad = vec4<{{ T | value_type }}>;
alias Block = array<Quad, 4>;  // four terms of the sum, for four rows or four columns
const QUADS = TILE / 4u;
const STAGE = DEPTH * QUADS;

// a's stage, then b's. Each is [term][quad of rows or columns].
var<workgroup> staged: array<Quad, 2u * STAGE>;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    let corner = vec2(group / params.tiles.y % params.tiles.x, group % params.tiles.y) * TILE;
    let matrix = group / (params.tiles.x * params.tiles.y);
    if matrix >= params.batches * params.chunks {
        return;
    }
    let base = batch_offsets(matrix % params.batches);
    let chunk = matrix / params.batches;
    let end = min((chunk + 1u) * params.span, params.terms);

    // Half the threads fetch a block of a, and half a block of b.
    let fetches_b = local >= WORKGROUP / 2u;
    let fetcher = local % (WORKGROUP / 2u);
    let share = select(a_share(fetcher), b_share(fetcher), fetches_b);
    let ty = local / SIDE;
    let tx = local % SIDE;

    for (var start = chunk * params.span; start < end; start += DEPTH) {
        let block = fetch(fetches_b, base, corner, share, start, end);
{% if watches %}
        // One tile in each row and column of tiles is enough to see every operand.
        if select(corner.y, corner.x, fetches_b) == 0u {
            watch_quad(block[0]); watch_quad(block[1]); watch_quad(block[2]); watch_quad(block[3]);
        }
{% endif %}
        let stage = select(0u, STAGE, fetches_b) + place(4u * share.y, share.x);
{% for k in range(4) %}
        staged[stage + {{ k }}u * QUADS] = block[{{ k }}];
{% endfor %}
        workgroupBarrier();
        // Unrolled, so that every address in workgroup memory is a constant offset.
{% for k in range(0, depth, 4) %}
        add_term({{ k }}u, ty, tx); add_term({{ k + 1 }}u, ty, tx); add_term({{ k + 2 }}u, ty, tx); add_term({{ k + 3 }}u, ty, tx);
{% endfor %}
        workgroupBarrier();
    }

    let out = base.z + chunk * params.outputs;
    let own = corner + 4u * vec2(ty, tx);
{% for i in range(4 * quads) %}
  {% for j in Q %}
    store(out, own + vec2({{ i // 4 * tile // 2 + i % 4 }}u, {{ j * tile // 2 }}u), c{{ i }}_{{ j }});
  {% endfor %}
{% endfor %}
{% if watches %}
    report_range();
{% endif %}
}

// This thread's sums: c<row>_<quad of columns>.
{% for i in range(4 * quads) %}
  {% for j in Q %}
var<private> c{{ i }}_{{ j }}: Quad = Quad();
  {% endfor %}
{% endfor %}

fn add_term(k: u32, ty: u32, tx: u32) {
{% for q in Q %}
    let a{{ q }} = staged[place(k, ty{{ " + SIDE" if q }})];
    let b{{ q }} = staged[STAGE + place(k, tx{{ " + SIDE" if q }})];
{% endfor %}
{% for i in range(4 * quads) %}
  {% for j in Q %}
    c{{ i }}_{{ j }} += a{{ i // 4 }}.{{ "xyzw"[i % 4] }} * b{{ j }};
  {% endfor %}
{% endfor %}
}

// The XOR spreads the threads that stage different terms over the memory banks.
fn place(term: u32, quad: u32) -> u32 {
    return term * QUADS + (quad ^ (term / 4u * 2u % 8u));
}

// Terms from `end` on are zeros. Rows and columns past the edge repeat earlier ones, and are not stored.
fn fetch(fetches_b: bool, base: vec3<u32>, corner: vec2<u32>, share: vec2<u32>, start: u32, end: u32) -> Block {
    let term = start + 4u * share.y;
    if term >= end {
        return Block();
    }
    if fetches_b {
        return b_block(base.y, corner.y + 4u * share.x, term, end);
    }
    return a_block(base.x, corner.x + 4u * share.x, term, end);
}
{% for name, lane, axis, quad in (("a", "x", "rows", a_quad), ("b", "y", "columns", b_quad)) %}

// Which quad of {{ axis }} and which quad of terms a thread fetches: neighbours read neighbouring memory.
fn {{ name }}_share(fetcher: u32) -> vec2<u32> {
  {% if quad == "terms" %}
    return vec2(fetcher / (DEPTH / 4u), fetcher % (DEPTH / 4u));
  {% else %}
    return vec2(fetcher % QUADS, fetcher / QUADS);
  {% endif %}
}

fn {{ name }}_block(base: u32, first: u32, term: u32, end: u32) -> Block {
  {% if quad == "terms" %}
    let at = (base + sum_offsets(term).{{ lane }} + min(first + vec4(0u, 1u, 2u, 3u), vec4(params.{{ axis }}.w - 1u)) * params.{{ axis }}.{{ lane }}) / 4u;
    let read = Block({{ name }}_get4(at.x), {{ name }}_get4(at.y), {{ name }}_get4(at.z), {{ name }}_get4(at.w));
    return Block(
    {% for k in "xyzw" %}
        Quad(read[0].{{ k }}, read[1].{{ k }}, read[2].{{ k }}, read[3].{{ k }}),
    {% endfor %}
    );
  {% else %}
    {% if quad %}
    let at = base + min(first, params.{{ axis }}.w - 4u);
    {% else %}
    let at = base + min(first + vec4(0u, 1u, 2u, 3u), vec4(params.{{ axis }}.w - 1u)) * params.{{ axis }}.{{ lane }};
    {% endif %}
    var block = Block();
    {% for k in range(4) %}
    if term + {{ k }}u < end {
        let i = at + sum_offsets(term + {{ k }}u).{{ lane }};
      {% if quad %}
        block[{{ k }}] = {{ name }}_get4(i / 4u);
      {% else %}
        block[{{ k }}] = Quad({{ name }}_get(i.x), {{ name }}_get(i.y), {{ name }}_get(i.z), {{ name }}_get(i.w));
      {% endif %}
    }
    {% endfor %}
    return block;
  {% endif %}
}
{% endfor %}

fn store(base: u32, at: vec2<u32>, sums: Quad) {
    let i = base + at.x * params.rows.z + at.y * params.columns.z;
{% if y_quad %}
    if at.x < params.rows.w && at.y < params.columns.w {
        y_set4(i / 4u, sums);
    }
{% else %}
    let count = select(0u, params.columns.w - at.y, at.x < params.rows.w && at.y < params.columns.w);
    for (var j = 0u; j < min(count, 4u); j++) {
        y_set(i + j * params.columns.z, sums[j]);
    }
{% endif %}
}
{% if watches %}

fn watch_quad(quad: Quad) {
    watch(quad.x); watch(quad.y); watch(quad.z); watch(quad.w);
}
{% endif %}
