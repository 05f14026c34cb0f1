#import lib/grid.wgsl
// Each thread writes vec4s: four neighbouring outputs in one access. It reads an input in vec4s too
// wherever the four elements lie side by side, and reads once where they are all the same one.

const WORKGROUP = {{ workgroup }}u;
const VEC4S = {{ vec4s }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let first = flat_group(thread) * WORKGROUP * VEC4S + thread.local;
    let last = (y_size() - 1u) / 4u;
    if first > last {
        return;
    }
{% if vec4s > 1 %}
    // All loads come first, so that memory is kept busy while the thread computes.
{% endif %}
{% for iteration in range(vec4s) %}
    let inputs{{ iteration }} = load_vec4({{ "min(first + %du * WORKGROUP, last)" % iteration if iteration else "first" }});
{% endfor %}
{% for iteration in range(vec4s) %}
    store_vec4(first{{ " + %du * WORKGROUP" % iteration if iteration }}, compute_vec4(inputs{{ iteration }}));
{% endfor %}
}

struct Inputs {
{% for name, type, access in inputs %}
    {{ name }}: {{ type.bits_type if access in ("scalar", "repeated") else "array<%s, 4>" % type.bits_type }},
{% endfor %}
}

fn load_vec4(q: u32) -> Inputs {
    return Inputs(
{% for name, _, access in inputs %}
        {{ {
            "whole": "%s_bits4(q)",
            "scalar": "%s_bits(0u)",
            "vec4s": "%s_bits4(%s_offset(y_indices(4u * q)) / 4u)",
            "repeated": "%s_bits(%s_offset(y_indices(4u * q)))",
            "ragged": "%s_gather(4u * q)",
        }[access] | replace("%s", name) }},
{% endfor %}
    );
}

alias Results = {{ "vec4<f32>" if packs else "y_Vec4" }};

fn compute_vec4(inputs: Inputs) -> Results {
    return Results(
{% for lane in range(4) %}
        apply({% for name, _, access in inputs %}inputs.{{ name }}{{ "[%d]" % lane if access not in ("scalar", "repeated") }}{{ ", " if not loop.last }}{% endfor %}),
{% endfor %}
    );
}

fn store_vec4(q: u32, results: Results) {
    if 4u * q + 4u <= y_size() {
        y_set{{ "_bits" if not packs }}4(q, results);
    } else if 4u * q < y_size() {
        // The last vec4 reaches into the buffer's padding, which keeps its bits.
        let v4 = {{ "array(y_encode(results.x), y_encode(results.y), y_encode(results.z))" if packs else "results" }};
        let old = y_bits4(q);
        let count = y_size() - 4u * q;
        y_set_bits4(q, y_Vec4(v4[0], select(old[1], v4[1], count > 1u), select(old[2], v4[2], count > 2u), old[3]));
    }
}
{% for name, type, access in inputs if access == "ragged" %}

// Rows are not whole vec4s, so a few vec4s straddle the end of one.
fn {{ name }}_gather(i: u32) -> array<{{ type.bits_type }}, 4> {
    let indices = y_indices(i);
    var offsets = {{ name }}_offset(indices) + vec4(0u, 1u, 2u, 3u) * {{ name }}_stride(y_rank - 1u);
    if indices[y_rank - 1u] + 4u > y_shape(y_rank - 1u) {
  {% for lane in range(1, 4) %}
        offsets[{{ lane }}] = {{ name }}_offset(y_indices(min(i + {{ lane }}u, y_size() - 1u)));
  {% endfor %}
    }
    return array({% for lane in range(4) %}{{ name }}_bits(offsets[{{ lane }}]){{ ", " if not loop.last }}{% endfor %});
}
{% endfor %}

{% include "map/apply.wgsl" %}
