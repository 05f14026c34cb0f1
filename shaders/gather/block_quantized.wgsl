#import lib/grid.wgsl, lib/integer.wgsl, lib/real.wgsl, lib/wide.wgsl
// GatherBlockQuantized: one thread finds one code, and its block's scale and zero point.
// An index that is out of range gives zeros.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let which = i / params.inner % indices_size();
    let index = {{ "indices_bits(which)" if index_bits == 64 else "bitcast<vec2<u32>>(vec2(indices_get(which), indices_get(which) >> 31u))" }};
    let slot = add64(index, vec2(select(0u, params.slots, index.y == 0xffffffffu), 0u));
    if slot.y != 0u || slot.x >= params.slots {
        y_set(i, 0.0);
        return;
    }
    let at = (i / params.inner / indices_size() * params.slots + slot.x) * params.inner + i % params.inner;
    let row = at / params.after / params.length;
    let block = at / params.after % params.length / params.block_size;
    let scale_at = (row * params.blocks + block) * params.after + at % params.after;
{% if width %}
    const PER_BYTE = {{ 8 // width }}u;
    let code = unpack(data_get(at / PER_BYTE), at % PER_BYTE);
  {% if has_zeros %}
    // Each row's zero points start on a new byte.
    let zero = unpack(zeros_get(row * ((params.blocks + PER_BYTE - 1u) / PER_BYTE) + block / PER_BYTE), block % PER_BYTE);
  {% else %}
    let zero = {{ 2.0 ** (width - 1) }};
  {% endif %}
{% else %}
    let code = f32(data_get(at));
    let zero = {{ "f32(zeros_get(scale_at))" if has_zeros else "0.0" }};
{% endif %}
{% if naive %}
    y_set(i, (code - zero) * scales_get(scale_at));
{% else %}
    y_set(i, narrow(wide_multiply(widen(code - zero), widen(scales_get(scale_at)))));
{% endif %}
}
{% if width %}

fn unpack(byte: u32, place: u32) -> f32 { return f32((byte >> (place * {{ width }}u)) & {{ 2 ** width - 1 }}u); }
{% endif %}
