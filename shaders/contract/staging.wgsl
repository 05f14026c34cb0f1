{# How a tile's operands reach workgroup memory. A thread fetches one term, or one vec4 of terms, at a few #}
#import contract/axes.wgsl, contract/numbers.wgsl, lib/floats.wgsl, lib/sizes.wgsl
{# places along the tile's side. Neighbouring threads read neighbouring memory. #}
{% for name, side, feed in (("a", "rows", a_feed), ("b", "columns", b_feed)) %}
  {# Two threads must not write parts of one vector, so only whole vec4s are staged as vectors. #}
  {% set side_vec4s = feed.width == 4 and not feed.along_terms %}
  {% set whole_vec4s = side_vec4s and not (spread and name == "b") %}
  {% set pieces, NAME, AXIS = range(feed.pieces), name | upper, "M" if name == "a" else "N" %}
const {{ NAME }}_PITCH = {{ feed.pitch }}u;  // a little over the side, to spread stores over the memory banks
const {{ NAME }}_GAP = {{ feed.gap }}u;  // between one thread's {{ side }}
  {% if whole_vec4s %}
var<workgroup> {{ name }}_staged: array<Vec4, STAGES * BLOCK_K * {{ NAME }}_PITCH / 4u>;
  {% else %}
var<workgroup> {{ name }}_staged: array<{{ T.value_type }}, STAGES * BLOCK_K * {{ NAME }}_PITCH>;
  {% endif %}
  {% for i in pieces %}
var<private> {{ name }}_place{{ i }}: u32 = 0u;
var<private> {{ name }}_piece{{ i }}: {{ feed.stored }} = {{ feed.stored }}();
  {% endfor %}

// The term that a thread fetches, and the first of its {{ side }}.
fn {{ name }}_share(local: u32) -> vec2<u32> {
  {% if feed.along_terms %}
    return vec2(local % {{ feed.term_threads }}u * {{ feed.width }}u, local / {{ feed.term_threads }}u);
  {% else %}
    return vec2(local / {{ feed.side_threads }}u, local % {{ feed.side_threads }}u * {{ feed.width }}u);
  {% endif %}
}

// Past the matrix's edge the last {{ side }} repeat. Their sums are never stored.
fn {{ name }}_set_offsets(local: u32, matrix: u32, corner: u32) {
    let base = {{ name }}_batch_offsets(matrix).x;
    let first = corner + {{ name }}_share(local).y;
    let last = (params.{{ AXIS }} - 1u){{ " / 4u * 4u" if side_vec4s }};
  {% for i in pieces %}
    {{ name }}_place{{ i }} = (base + {{ name }}_side_offsets(min(first + {{ i }}u * {{ NAME }}_GAP, last)).x){{ " / 4u" if feed.width == 4 }};
  {% endfor %}
}

// Terms from `end` on are zeros.
fn {{ name }}_fetch(local: u32, start: u32, end: u32) {
    let share = {{ name }}_share(local);
  {% for i in pieces %}
    {{ name }}_piece{{ i }} = {{ feed.stored }}();
  {% endfor %}
    if start + share.x < end{{ " && share.y < BLOCK_" ~ AXIS if feed.has_idlers }} {
        let at = {{ name }}_sum_offsets(start + share.x).x{{ " / 4u" if feed.width == 4 }};
  {% for i in pieces %}
    {% set at = "%s_place%d + at" % (name, i) %}
        {{ name }}_piece{{ i }} = {{ "%s_words[%s]" % (name, at) if feed.halves else "%s_get%s(%s)" % (name, "4" if feed.width == 4 else "", at) }};
  {% endfor %}
    }
}

fn {{ name }}_watch() {
  {% for i in pieces %}
    watch{{ "_vec4" if feed.width == 4 }}({{ "unpack_halves" if feed.halves }}({{ name }}_piece{{ i }}));
  {% endfor %}
}

fn {{ name }}_stage(local: u32, stage: u32) {
    let share = {{ name }}_share(local);
  {% if feed.has_idlers %}
    if share.y >= BLOCK_{{ AXIS }} {
        return;
    }
  {% endif %}
    let at = (stage + share.x) * {{ NAME }}_PITCH + share.y;
  {% for i in pieces %}
    {{ name }}_put(at + {{ i }}u * {{ NAME }}_GAP, {{ "unpack_halves(%s_piece%d)" % (name, i) if feed.halves else "%s_piece%d" % (name, i) }});
  {% endfor %}
}

fn {{ name }}_put(at: u32, piece: {{ "Vec4" if feed.width == 4 else T.value_type }}) {
  {% if whole_vec4s %}
    {{ name }}_staged[at / 4u] = piece;
  {% elif feed.width == 1 %}
    {{ name }}_staged[at] = piece;
  {% else %}
    {% for part in "xyzw" %}
    {{ name }}_staged[at + {{ loop.index0 }}u{{ " * %s_PITCH" % NAME if feed.along_terms }}] = piece.{{ part }};
    {% endfor %}
  {% endif %}
}

fn {{ name }}_staged_vec4(term: u32, v4: u32) -> Vec4 {
  {% if whole_vec4s %}
    return {{ name }}_staged[term * ({{ NAME }}_PITCH / 4u) + v4];
  {% else %}
    let at = term * {{ NAME }}_PITCH + 4u * v4;
    return Vec4({{ name }}_staged[at], {{ name }}_staged[at + 1u], {{ name }}_staged[at + 2u], {{ name }}_staged[at + 3u]);
  {% endif %}
}

{% endfor %}
fn b_staged_spread(term: u32, column: u32) -> Vec4 {
    let at = term * B_PITCH + column;
    return Vec4(b_staged[at], b_staged[at + ACROSS], b_staged[at + 2u * ACROSS], b_staged[at + 3u * ACROSS]);
}

fn unpack_halves(words: vec2<u32>) -> vec4<f32> { return vec4(unpack_float16(words.x), unpack_float16(words.y)); }
