{# How slices of Q and K, and then of V, reach workgroup memory. The next slice is on its way, as raw words in #}
{# each thread's `pieces`, while this one is multiplied. Past the edges, the last row, key and column repeat. #}
#import attention/fused/plain.wgsl
{% set of_q, of_k = range(tiling.query_pieces), range(tiling.key_pieces) %}
const DEPTH = {{ tiling.depth // 4 }}u;  // the vec4s of each query and key in a slice
const VALUE_KEYS = {{ tiling.value_keys }}u;  // the keys in a slice of V
const COLUMNS = {{ tiling.sum_vec4s }}u * ACROSS;  // the vec4s of each
const PITCH = ROWS + KEYS + {{ tiling.padding }}u;  // a little over, to spread stores over the memory banks
const GAP = WORKGROUP / DEPTH;  // between the rows, or the keys, that one thread fetches
const TERMS = KEYS / 4u * (ROWS + 1u);

// A slice of Q and K; or else the tile's terms, and after them a slice of V.
var<workgroup> staged: array<Vec4, {{ tiling.staged_vec4s }}>;
var<private> pieces: array<vec4<u32>, {{ tiling.pieces }}> = array<vec4<u32>, {{ tiling.pieces }}>();
var<private> query_places: array<u32, {{ tiling.query_pieces }}> = array<u32, {{ tiling.query_pieces }}>();

{% for name, type in types %}
  {% if type.bits == 32 %}
fn {{ name }}_piece(at: u32) -> vec4<u32> { return {{ name }}_words[at]; }
fn {{ name }}_unpacked(piece: vec4<u32>) -> Vec4 { return bitcast<Vec4>(piece); }
  {% else %}
fn {{ name }}_piece(at: u32) -> vec4<u32> { return vec4({{ name }}_words[at], 0u, 0u); }
fn {{ name }}_unpacked(piece: vec4<u32>) -> Vec4 {
    return Vec4({{ name }}_decode(piece.x & 0xffffu), {{ name }}_decode(piece.x >> 16u), {{ name }}_decode(piece.y & 0xffffu), {{ name }}_decode(piece.y >> 16u));
}
  {% endif %}
{% endfor %}

fn set_offsets(local: u32, key_head: u32, corner: u32) {
{% for i in of_q %}
    query_places[{{ i }}] = q_place(row_of(key_head, min(corner + local / DEPTH + {{ i }}u * GAP, params.rows - 1u)));
{% endfor %}
}

// Every fourth key is staged side by side, so that threads with neighbouring fours of keys read neighbours.
fn key_in(slot: u32) -> u32 { return slot % (KEYS / 4u) * 4u + slot / (KEYS / 4u); }

fn fetch_factors(local: u32, query: Query, start: u32, d: u32) {
    let v4 = min(d + local % DEPTH, KEY_VEC4S - 1u);
{% for i in of_q %}
    pieces[{{ i }}] = q_piece(query_places[{{ i }}] + v4);
{% endfor %}
{% for i in of_k %}
    pieces[{{ tiling.query_pieces + i }}] = k_piece(k_place(query, start + key_in(local / DEPTH + {{ i }}u * GAP)) + v4);
{% endfor %}
}

fn stage_factors(local: u32) {
    let at = local % DEPTH * PITCH + local / DEPTH;
{% for i in of_q %}
    staged[at + {{ i }}u * GAP] = q_unpacked(pieces[{{ i }}]);
{% endfor %}
{% for i in of_k %}
    staged[at + ROWS + {{ i }}u * GAP] = k_unpacked(pieces[{{ tiling.query_pieces + i }}]);
{% endfor %}
}

fn staged_query(v4: u32, row: u32) -> Vec4 { return staged[v4 * PITCH + row]; }

// One column for each of the vec4's elements, with four keys down it.
fn staged_keys(v4: u32, four: u32) -> Block {
    let at = v4 * PITCH + ROWS + four;
    return transpose(Block(staged[at], staged[at + KEYS / 4u], staged[at + KEYS / 2u], staged[at + KEYS / 4u * 3u]));
}

fn value_piece(query: Query, start: u32, i: u32) -> vec4<u32> {
    return v_piece(v_place(query, start + i / COLUMNS) + min(i % COLUMNS, VALUE_VEC4S - 1u));
}

fn fetch_values(local: u32, query: Query, start: u32) {
{% for i in range(tiling.value_pieces) %}
    pieces[{{ i }}] = value_piece(query, start, local + {{ i }}u * WORKGROUP);
{% endfor %}
}

fn stage_values(local: u32) {
{% for i in range(tiling.value_pieces) %}
    staged[TERMS + local + {{ i }}u * WORKGROUP] = v_unpacked(pieces[{{ i }}]);
{% endfor %}
}

fn staged_values(v4: u32, column: u32) -> Block {
    let at = TERMS + 4u * v4 * COLUMNS + column;
    return Block(staged[at], staged[at + COLUMNS], staged[at + 2u * COLUMNS], staged[at + 3u * COLUMNS]);
}
