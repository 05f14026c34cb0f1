#import contract/axes.wgsl, lib/grid.wgsl
// Copies an operand to the layout that tiles read fastest: [matrix][term][vec4 of rows or columns].
// Each 32 threads take a patch of vec4s and terms, so that both their reads and their writes lie close together.

const WORKGROUP = {{ workgroup }}u;
const PATCH = vec2({{ patch[0] }}u, {{ patch[1] }}u);

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let lane = flat_thread(thread) % 32u;
    let index = flat_thread(thread) / 32u;
    let v4 = index % params.patches.x * PATCH.x + lane % PATCH.x;
    let term = index / params.patches.x % params.patches.y * PATCH.y + lane / PATCH.x;
    let matrix = index / (params.patches.x * params.patches.y);
    let vec4s = (params.side + 3u) / 4u;
    if v4 >= vec4s || term >= params.K || matrix >= params.batches {
        return;
    }
    let base = (batch_offsets(matrix) + sum_offsets(term)).x;
    let at = min(4u * v4 + vec4(0u, 1u, 2u, 3u), vec4(params.side - 1u));
    y_set_bits4((matrix * params.K + term) * vec4s + v4, y_Vec4(
{% for lane in "xyzw" %}
        a_bits(base + side_offsets(at.{{ lane }}).x),
{% endfor %}
    ));
}
