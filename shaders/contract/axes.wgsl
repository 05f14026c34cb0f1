{# Offsets into a, b and y at once: each axis has a size, and a stride in each of the three. #}
{% for space, rank in (("batch", batch_rank), ("sum", sum_rank)) %}
fn {{ space }}_offsets(position: u32) -> vec3<u32> {
    var offsets = vec3(0u);
    var rest = position;
  {% for axis in range(rank - 1, 0, -1) %}
    offsets += rest % params.{{ space }}_axis{{ axis }}.w * params.{{ space }}_axis{{ axis }}.xyz;
    rest /= params.{{ space }}_axis{{ axis }}.w;
  {% endfor %}
    return offsets + rest * params.{{ space }}_axis0.xyz;
}

{% endfor %}
