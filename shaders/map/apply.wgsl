{# From the bits of one element of each input to the bits of the result, through the op's formula. #}
{# Where the kernel `packs` pairs of float16 itself, to the result's value. #}
{% macro argument(name, type) -%}
  {% if form == "textbook" and type.bits == 64 %}bitcast<{{ "i32" if type.kind == "int" else "u32" }}>({{ name }}.x)
  {%- elif form in ("values", "textbook") %}{{ name }}_decode({{ name }})
  {%- elif form == "widened" and type != type.arithmetic %}bitcast<u32>({{ name }}_decode({{ name }}))
  {%- else %}{{ name }}
  {%- endif %}
{%- endmacro %}
fn apply({% for name, type, _ in inputs %}{{ name }}: {{ type.bits_type }}{{ ", " if not loop.last }}{% endfor %}) -> {{ "f32" if packs else Y.bits_type }} {
    let result = {{ function }}({% for name, type, _ in inputs %}{{ argument(name, type) }}{{ ", " if not loop.last }}{% endfor %});
{% if packs %}
    return {{ "result" if form == "values" else "bitcast<f32>(result)" }};
{% elif form == "textbook" and Y.bits == 64 %}
    // WGSL has no 64-bit integer, so the textbook works on the low word.
    return vec2(bitcast<u32>(result), {{ "bitcast<u32>(result >> 31u)" if Y.kind == "int" else "0u" }});
{% elif form in ("values", "textbook") %}
    return y_encode(result);
{% elif form == "widened" and Y != Y.arithmetic %}
    return y_encode(bitcast<f32>(result));
{% else %}
    return result;
{% endif %}
}
