{# Where tiled.wgsl's operands lie. A thread fetches one term, or one vec4 of terms, at a few places along the #}
{# tile's side. Neighbouring threads read neighbouring memory. #}
#import common/staging.wgsl, contract/axes.wgsl, contract/numbers.wgsl, lib/floats.wgsl, lib/sizes.wgsl
{% from "common/staging.wgsl" import prefetching %}
{% for name, NAME, AXIS, feed in (("a", "A", "M", a_feed), ("b", "B", "N", b_feed)) %}
const {{ NAME }}_WIDTH = {{ feed.width }}u;  // the elements in a piece
const {{ NAME }}_ALONG_TERMS = {{ feed.along_terms | lower }};  // whether neighbours in memory are terms
const {{ NAME }}_PITCH = {{ feed.pitch }}u;  // a little over the side, to spread stores over the memory banks
const {{ NAME }}_GAP = {{ feed.gap }}u;  // between one thread's pieces
var<private> {{ name }}_places: array<u32, {{ feed.pieces }}> = array<u32, {{ feed.pieces }}>();
var<private> {{ name }}_pieces: array<{{ feed.stored }}, {{ feed.pieces }}> = array<{{ feed.stored }}, {{ feed.pieces }}>();

// The term that a thread fetches, and the place of its first piece along the side.
fn {{ name }}_share(local: u32) -> vec2<u32> {
    let threads = vec2({{ feed.term_threads }}u, {{ feed.side_threads }}u);
    let by_term = vec2(local % threads.x * {{ NAME }}_WIDTH, local / threads.x);
    return select(vec2(local / threads.y, local % threads.y * {{ NAME }}_WIDTH), by_term, {{ NAME }}_ALONG_TERMS);
}

fn {{ name }}_has_share(local: u32) -> bool { return ({{ NAME }}_GAP <= BLOCK_{{ AXIS }}) | ({{ name }}_share(local).y < BLOCK_{{ AXIS }}); }

// Past the matrix's edge the last piece repeats. Its sums are never stored.
fn {{ name }}_set_offsets(local: u32, matrix: u32, corner: u32) {
    let base = {{ name }}_batch_offsets(matrix).x;
    let first = corner + {{ name }}_share(local).y;
    let last = (params.{{ AXIS }} - 1u) & ~select({{ NAME }}_WIDTH - 1u, 0u, {{ NAME }}_ALONG_TERMS);
  {% for i in range(feed.pieces) %}
    {{ name }}_places[{{ i }}] = (base + {{ name }}_side_offsets(min(first + {{ i }}u * {{ NAME }}_GAP, last)).x) / {{ NAME }}_WIDTH;
  {% endfor %}
}

fn {{ name }}_piece(at: u32, i: u32) -> {{ feed.stored }} { return {{ feed.reader.format(name, name ~ "_places[i] + at") }}; }

// Terms from `end` on are zeros.
fn {{ name }}_fetch(local: u32, start: u32, end: u32) {
    let term = start + {{ name }}_share(local).x;
    {{ name }}_pieces = array<{{ feed.stored }}, {{ feed.pieces }}>();
    if (term < end) & {{ name }}_has_share(local) {
        {{ name }}_prefetch({{ name }}_sum_offsets(term).x / {{ NAME }}_WIDTH);
    }
}

fn {{ name }}_watch() {
  {% for i in range(feed.pieces) %}
    watch{{ "_vec4" if feed.width == 4 }}({{ feed.unpacker }}({{ name }}_pieces[{{ i }}]));
  {% endfor %}
}

fn {{ name }}_stage(local: u32, stage: u32) {
    let share = {{ name }}_share(local);
    if {{ name }}_has_share(local) {
        {{ name }}_put_all((stage + share.x) * {{ NAME }}_PITCH + share.y);
    }
}

{{ prefetching(name, feed.pieces, "u32", name ~ "_pieces") }}
  {# Two threads must not write parts of one vector, so only whole vec4s are staged as vectors. #}
  {% if feed.width == 4 and not feed.along_terms and not (spread and name == "b") %}
var<workgroup> {{ name }}_staged: array<Vec4, STAGES * BLOCK_K * {{ NAME }}_PITCH / 4u>;
fn {{ name }}_put(at: u32, i: u32, piece: {{ feed.stored }}) { {{ name }}_staged[(at + i * {{ NAME }}_GAP) / 4u] = {{ feed.unpacker }}(piece); }
fn {{ name }}_staged_vec4(term: u32, v4: u32) -> Vec4 { return {{ name }}_staged[term * ({{ NAME }}_PITCH / 4u) + v4]; }
  {% else %}
var<workgroup> {{ name }}_staged: array<{{ T.value_type }}, STAGES * BLOCK_K * {{ NAME }}_PITCH>;

fn {{ name }}_put(at: u32, i: u32, piece: {{ feed.stored }}) {
    let values = Vec4({{ feed.unpacker }}(piece));
    {% for lane in range(feed.width) %}
    {{ name }}_staged[at + i * {{ NAME }}_GAP + {{ lane }}u * select(1u, {{ NAME }}_PITCH, {{ NAME }}_ALONG_TERMS)] = values[{{ lane }}];
    {% endfor %}
}

fn {{ name }}_staged_vec4(term: u32, v4: u32) -> Vec4 {
    let at = term * {{ NAME }}_PITCH + 4u * v4;
    return Vec4({{ name }}_staged[at], {{ name }}_staged[at + 1u], {{ name }}_staged[at + 2u], {{ name }}_staged[at + 3u]);
}
  {% endif %}

{% endfor %}
fn b_staged_spread(term: u32, column: u32) -> Vec4 {
    let at = term * B_PITCH + column;
    return Vec4(b_staged[at], b_staged[at + ACROSS], b_staged[at + 2u * ACROSS], b_staged[at + 3u * ACROSS]);
}

fn unpack_halves(words: vec2<u32>) -> vec4<f32> { return vec4(unpack_float16(words.x), unpack_float16(words.y)); }
