{# The arithmetic of dot.wgsl. `records` names the bindings that hold wide intermediates. #}
{% if wide %}
alias Number = Wide;
fn add(p: Number, q: Number) -> Number { return wide_add(p, q); }
fn multiply(p: Number, q: Number) -> Number { return wide_multiply(p, q); }
  {% for name in "ab" %}
    {% if name in records %}
fn {{ name }}_number(i: u32) -> Number { return Wide({{ name }}[i].mantissa, {{ name }}[i].exponent); }
    {% else %}
fn {{ name }}_number(i: u32) -> Number { return widen({{ name }}_get(i)); }
    {% endif %}
  {% endfor %}
fn store(i: u32, sum: Number) { {{ "y[i] = StoredWide(sum.mantissa, sum.exponent)" if "y" in records else "y_set(i, narrow(sum))" }}; }
{% else %}
  {% set words = T | value_type == "vec2<u32>" %}
alias Number = {{ T | value_type }};
fn add(p: Number, q: Number) -> Number { return {{ "int_add(p, q)" if words else "p + q" }}; }
fn multiply(p: Number, q: Number) -> Number { return {{ "int_multiply(p, q)" if words else "p * q" }}; }
  {% for name in "ab" %}
fn {{ name }}_number(i: u32) -> Number { {% if watches %}let value = {{ name }}_get(i); watch(value); return value;{% else %}return {{ name }}_get(i);{% endif %} }
  {% endfor %}
fn store(i: u32, sum: Number) { y_set(i, sum); }
{% endif %}
