{# Where tiles.wgsl's slices of Q and K, and then of V, lie. They take turns in the same registers, as raw words. #}
{# Past the edges, the last row, key and column repeat. #}
#import attention/fused/plain.wgsl
{% from "common/staging.wgsl" import prefetching %}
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

struct Slice {
    local: u32,
    query: Query,
    start: u32,  // the first key
    v4: u32,  // of each query and key
}

{% for name, type in types %}
fn {{ name }}_raw(at: u32) -> vec4<u32> { return vec4({{ name }}_words[at]{{ ", 0u, 0u" if type.bits == 16 }}); }
  {% if type.bits == 32 %}
fn {{ name }}_unpacked(piece: vec4<u32>) -> Vec4 { return bitcast<Vec4>(piece); }
  {% else %}
fn {{ name }}_unpacked(piece: vec4<u32>) -> Vec4 {
    return Vec4({{ name }}_decode(piece.x & 0xffffu), {{ name }}_decode(piece.x >> 16u), {{ name }}_decode(piece.y & 0xffffu), {{ name }}_decode(piece.y >> 16u));
}
  {% endif %}
{% endfor %}

{{ prefetching("q", tiling.query_pieces, "Slice", "pieces") }}
{{ prefetching("k", tiling.key_pieces, "Slice", "pieces", tiling.query_pieces) }}
{{ prefetching("v", tiling.value_pieces, "Slice", "pieces") }}
fn set_offsets(local: u32, key_head: u32, corner: u32) {
{% for i in range(tiling.query_pieces) %}
    query_places[{{ i }}] = q_place(row_of(key_head, min(corner + local / DEPTH + {{ i }}u * GAP, params.rows - 1u)));
{% endfor %}
}

// Every fourth key is staged side by side, so that threads with neighbouring fours of keys read neighbours.
fn key_in(slot: u32) -> u32 { return slot % (KEYS / 4u) * 4u + slot / (KEYS / 4u); }

fn q_piece(slice: Slice, i: u32) -> vec4<u32> { return q_raw(query_places[i] + slice.v4); }
fn k_piece(slice: Slice, i: u32) -> vec4<u32> { return k_raw(k_place(slice.query, slice.start + key_in(slice.local / DEPTH + i * GAP)) + slice.v4); }
fn q_put(at: u32, i: u32, piece: vec4<u32>) { staged[at + i * GAP] = q_unpacked(piece); }
fn k_put(at: u32, i: u32, piece: vec4<u32>) { staged[at + ROWS + i * GAP] = k_unpacked(piece); }

fn fetch_factors(local: u32, query: Query, start: u32, d: u32) {
    let slice = Slice(local, query, start, min(d + local % DEPTH, KEY_VEC4S - 1u));
    q_prefetch(slice);
    k_prefetch(slice);
}

fn stage_factors(local: u32) {
    let at = local % DEPTH * PITCH + local / DEPTH;
    q_put_all(at);
    k_put_all(at);
}

fn staged_query(v4: u32, row: u32) -> Vec4 { return staged[v4 * PITCH + row]; }

// One column for each of the vec4's elements, with four keys down it.
fn staged_keys(v4: u32, four: u32) -> Block {
    let at = v4 * PITCH + ROWS + four;
    return transpose(Block(staged[at], staged[at + KEYS / 4u], staged[at + KEYS / 2u], staged[at + KEYS / 4u * 3u]));
}

fn v_piece(slice: Slice, i: u32) -> vec4<u32> {
    let piece = slice.local + i * WORKGROUP;
    return v_raw(v_place(slice.query, slice.start + piece / COLUMNS) + min(piece % COLUMNS, VALUE_VEC4S - 1u));
}

fn v_put(at: u32, i: u32, piece: vec4<u32>) { staged[at + i * WORKGROUP] = v_unpacked(piece); }

fn staged_values(v4: u32, column: u32) -> Block {
    let at = TERMS + 4u * v4 * COLUMNS + column;
    return Block(staged[at], staged[at + COLUMNS], staged[at + 2u * COLUMNS], staged[at + 3u * COLUMNS]);
}
