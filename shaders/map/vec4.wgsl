#import lib/grid.wgsl
// Each thread writes quads: four neighbouring outputs in one access. It reads an input in quads too
// wherever the four elements lie side by side, and reads once where they are all the same one.

const WORKGROUP = {{ workgroup }}u;
const QUADS = {{ quads }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let first = flat_group(thread) * WORKGROUP * QUADS + thread.local;
    let last = (y_size() - 1u) / 4u;
    if first > last {
        return;
    }
{% if quads > 1 %}
    // All loads come first, so that memory is kept busy while the thread computes.
{% endif %}
{% for turn in range(quads) %}
    let inputs{{ turn }} = load_quad({{ "min(first + %du * WORKGROUP, last)" % turn if turn else "first" }});
{% endfor %}
{% for turn in range(quads) %}
    store_quad(first{{ " + %du * WORKGROUP" % turn if turn }}, compute_quad(inputs{{ turn }}));
{% endfor %}
}

struct Inputs {
{% for name, type, access in inputs %}
    {{ name }}: {{ type.bits_type if access in ("scalar", "repeated") else "array<%s, 4>" % type.bits_type }},
{% endfor %}
}

fn load_quad(q: u32) -> Inputs {
    return Inputs(
{% for name, _, access in inputs %}
        {{ {
            "whole": "%s_bits4(q)",
            "scalar": "%s_bits(0u)",
            "quads": "%s_bits4(%s_offset(y_indices(4u * q)) / 4u)",
            "repeated": "%s_bits(%s_offset(y_indices(4u * q)))",
            "ragged": "%s_gather(4u * q)",
        }[access] | replace("%s", name) }},
{% endfor %}
    );
}

alias Results = {{ "vec4<f32>" if packs else "y_Quad" }};

fn compute_quad(inputs: Inputs) -> Results {
    return Results(
{% for lane in range(4) %}
        apply({% for name, _, access in inputs %}inputs.{{ name }}{{ "[%d]" % lane if access not in ("scalar", "repeated") }}{{ ", " if not loop.last }}{% endfor %}),
{% endfor %}
    );
}

fn store_quad(q: u32, results: Results) {
    if 4u * q + 4u <= y_size() {
        y_set{{ "_bits" if not packs }}4(q, results);
    } else if 4u * q < y_size() {
        // The last quad reaches into the buffer's padding, which keeps its bits.
        let quad = {{ "array(y_encode(results.x), y_encode(results.y), y_encode(results.z))" if packs else "results" }};
        let old = y_bits4(q);
        let count = y_size() - 4u * q;
        y_set_bits4(q, y_Quad(quad[0], select(old[1], quad[1], count > 1u), select(old[2], quad[2], count > 2u), old[3]));
    }
}
{% for name, type, access in inputs if access == "ragged" %}

// Rows are not whole quads, so a few quads straddle the end of one.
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
