// Multiply-adds and nothing else. The chains are independent, so that none waits for another.

@group(0) @binding(0) var<storage, read> x: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4<f32>>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let scale = x[0];
{% for chain in range(chains) %}
    var sum{{ chain }} = x[{{ chain + 1 }}] + f32(id.x);
{% endfor %}
    for (var iteration = 0u; iteration < {{ iterations }}u; iteration++) {
{% for _ in range(unrolled) %}
  {% for chain in range(chains) %}
        sum{{ chain }} = sum{{ chain }} * scale.x + scale.y;
  {% endfor %}
{% endfor %}
    }
    y[id.x] = sum0{% for chain in range(1, chains) %} + sum{{ chain }}{% endfor %};
}
