{# How a tiled kernel's operands reach workgroup memory. Each thread fetches a few pieces of the next slice into #}
{# registers while the present slice is multiplied, and then stages them (register prefetching, as in CUTLASS). #}
{# The kernel defines `NAME_piece(source, i)`, which reads piece i, and `NAME_put(at, i, piece)`, which stores it. #}
{% macro prefetching(name, count, Source, registers, first=0) %}
fn {{ name }}_prefetch(source: {{ Source }}) {
  {% for i in range(count) %}
    {{ registers }}[{{ first + i }}] = {{ name }}_piece(source, {{ i }}u);
  {% endfor %}
}

fn {{ name }}_put_all(at: u32) {
  {% for i in range(count) %}
    {{ name }}_put(at, {{ i }}u, {{ registers }}[{{ first + i }}]);
  {% endfor %}
}
{% endmacro %}
// A thread's row and column among threads that stand ACROSS wide. Each 32 form a 4 x 8 patch in Z order, in which
// neighbours read the same vec4, and workgroup memory serves them together.
fn position_in_patches(local: u32) -> vec2<u32> {
    let patches = local / 32u;
    let within = vec2(((local >> 1u) & 1u) | ((local >> 3u) & 2u), (local & 1u) | ((local >> 1u) & 6u));
    return vec2(patches / (ACROSS / 8u) * 4u, patches % (ACROSS / 8u) * 8u) + within;
}
