{# The same helpers at every rank. WGSL has no empty array, so a scalar has one index, always 0. #}
{% set rank = binding.rank %}
const {{ name }}_rank = {{ rank }}u;
alias {{ name }}_Indices = array<u32, {{ [rank, 1] | max }}>;
fn {{ name }}_size() -> u32 { return params.{{ name }}_count; }
fn {{ name }}_shape(axis: u32) -> u32 { return params.{{ name }}_dims[axis / 4u][axis % 4u]; }
fn {{ name }}_stride(axis: u32) -> u32 { return params.{{ name }}_steps[axis / 4u][axis % 4u]; }

fn {{ name }}_offset(indices: {{ name }}_Indices) -> u32 {
    var offset = 0u;
{% for axis in range(rank) %}
    offset += indices[{{ axis }}] * {{ name }}_stride({{ axis }}u);
{% endfor %}
    return offset;
}

// The indices of the element at this position in row-major order.
fn {{ name }}_indices(position: u32) -> {{ name }}_Indices {
    var indices = {{ name }}_Indices();
    var rest = position;
{% for axis in range(rank - 1, 0, -1) %}
    indices[{{ axis }}] = rest % {{ name }}_shape({{ axis }}u);
    rest /= {{ name }}_shape({{ axis }}u);
{% endfor %}
    indices[0] = rest;
    return indices;
}
