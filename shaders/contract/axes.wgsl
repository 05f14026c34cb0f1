{# Each space is a list of axes. An axis has a size, and a stride in each of a, b, y and the bias c. #}
{# Its marks are four more strides, which a gather gives its own meaning. #}
{% for space, rank in ranks %}
  {% for kind in ("offsets", "marks") %}
fn {{ space }}_{{ kind }}(position: u32) -> vec4<u32> {
    var total = vec4(0u);
    var rest = position;
    {% for axis in range(rank - 1, 0, -1) %}
    total += rest % params.{{ space }}{{ axis }}_size * params.{{ space }}{{ axis }}_{{ kind }};
    rest /= params.{{ space }}{{ axis }}_size;
    {% endfor %}
    return total + rest * params.{{ space }}0_{{ kind }};
}

  {% endfor %}
{% endfor %}
