#import lib/grid.wgsl, lib/naive_values.wgsl, lib/order.wgsl
// Marks the elements that are not zero, 32 to a word, and counts each word's marks.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let word = flat_thread(thread);
    if word >= masks_size() {
        return;
    }
    let here = min(params.count - 32u * word, 32u);
    var mask = 0u;
    for (var q = 0u; q < 8u; q++) {
        let v4 = x_bits4(8u * word + min(q, (here - 1u) / 4u));
        let marks = vec4(is_set(v4[0]), is_set(v4[1]), is_set(v4[2]), is_set(v4[3]));
        mask |= dot(vec4<u32>(marks), vec4(1u, 2u, 4u, 8u)) << (4u * q);
    }
    mask &= 0xffffffffu >> (32u - here);
    masks_set(word, mask);
    counts_set(word, countOneBits(mask));
}

{% if naive %}
fn is_set(bits: Bits) -> bool { return to_value(x_decode(bits)) != Value(); }
{% else %}
fn is_set(bits: Bits) -> bool { return !same(bits{{ " & ~SIGN_BIT" if T.is_float }}, Bits()); }
{% endif %}
