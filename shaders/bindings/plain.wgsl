{# Every dtype is stored as u32 words, so no optional feature is needed and no bit is lost. #}
{% import "bindings/packing.wgsl" as packing %}
{% set Bits, Value = T.bits_type, T.value_type %}
{% set writable = binding.access == "write" %}
{% set declaration %}@group(0) @binding({{ slot }}) var<storage, {{ "read_write" if writable else "read" }}> {{ name }}_words{% endset %}
{% if binding.width == 1 %}
  {% if T.bits >= 32 %}
{{ declaration }}: array<{{ Bits }}>;
fn {{ name }}_bits(i: u32) -> {{ Bits }} { return {{ name }}_words[i]; }
    {% if writable %}
fn {{ name }}_set_bits(i: u32, bits: {{ Bits }}) { {{ name }}_words[i] = bits; }
    {% endif %}
  {% else %}
    {% set word = "%s_words[i / %du]" % (name, T.per_word) %}
{{ declaration }}: array<{{ "atomic<u32>" if writable else "u32" }}>;
fn {{ name }}_bits(i: u32) -> u32 { return {{ packing.extract(T, "atomicLoad(&%s)" % word if writable else word) }}; }
    {% if writable %}
fn {{ name }}_set_bits(i: u32, bits: u32) {
    // Flips only this element's bits, so a neighbour that another thread writes is safe.
    let flips = ({{ name }}_bits(i) ^ bits) & {{ (2 ** T.bits - 1) | bits(T) }};
    atomicXor(&{{ word }}, flips << {{ packing.shift(T) }});
}

// For a thread that owns every element of the word.
fn {{ name }}_set_word(word: u32, bits: u32) { atomicStore(&{{ name }}_words[word], bits); }
    {% endif %}
  {% endif %}
fn {{ name }}_get(i: u32) -> {{ Value }} { return {{ name }}_decode({{ name }}_bits(i)); }
fn {{ name }}_get_at(indices: {{ name }}_Indices) -> {{ Value }} { return {{ name }}_get({{ name }}_offset(indices)); }
  {% if writable %}
fn {{ name }}_set(i: u32, value: {{ Value }}) { {{ name }}_set_bits(i, {{ name }}_encode(value)); }
fn {{ name }}_set_at(indices: {{ name }}_Indices, value: {{ Value }}) { {{ name }}_set({{ name }}_offset(indices), value); }
  {% endif %}
{% else %}
  {# Vec4 q is elements 4q to 4q + 3: whole words, moved in one access. #}
  {% set Values = "vec4<%s>" % Value if Value != "vec2<u32>" else "array<vec2<u32>, 4>" %}
  {% set Vec4 = "array<%s, 4>" % Bits %}
  {% set stored, unpacked, packed = {
    8: ("u32", "w & 0xffu, (w >> 8u) & 0xffu, (w >> 16u) & 0xffu, w >> 24u",
        "(b[0] & 0xffu) | ((b[1] & 0xffu) << 8u) | ((b[2] & 0xffu) << 16u) | (b[3] << 24u)"),
    16: ("vec2<u32>", "w.x & 0xffffu, w.x >> 16u, w.y & 0xffffu, w.y >> 16u",
         "vec2((b[0] & 0xffffu) | (b[1] << 16u), (b[2] & 0xffffu) | (b[3] << 16u))"),
    32: ("vec4<u32>", "w.x, w.y, w.z, w.w", "vec4(b[0], b[1], b[2], b[3])"),
    64: (Vec4, "w[0], w[1], w[2], w[3]", "b"),
  }[T.bits] %}
{{ declaration }}: array<{{ stored }}>;
alias {{ name }}_Vec4 = {{ Vec4 }};

fn {{ name }}_bits4(q: u32) -> {{ name }}_Vec4 {
    let w = {{ name }}_words[q];
    return {{ name }}_Vec4({{ unpacked }});
}

fn {{ name }}_get4(q: u32) -> {{ Values }} {
    let b = {{ name }}_bits4(q);
    return {{ Values }}({% for lane in range(4) %}{{ name }}_decode(b[{{ lane }}]){{ ", " if not loop.last }}{% endfor %});
}
  {% if writable %}

fn {{ name }}_set_bits4(q: u32, b: {{ name }}_Vec4) {
    {{ name }}_words[q] = {{ packed }};
}

fn {{ name }}_set4(q: u32, v: {{ Values }}) {
    {% if T.name == "float16" %}
    {{ name }}_words[q] = vec2(pack_float16(v.xy), pack_float16(v.zw));
    {% else %}
    {{ name }}_set_bits4(q, {{ name }}_Vec4({% for lane in range(4) %}{{ name }}_encode(v[{{ lane }}]){{ ", " if not loop.last }}{% endfor %}));
    {% endif %}
}
  {% endif %}
{% endif %}
