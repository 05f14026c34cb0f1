{% for name, type in uniforms if type.form == "array" %}
const {{ name }}_length = {{ type.length }}u;
fn {{ name }}_at(i: u32) -> {{ type.scalar }} { return params.{{ name }}[i / 4u][i % 4u]; }
{% endfor %}
