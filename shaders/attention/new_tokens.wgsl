#import attention/turning.wgsl, common/indices.wgsl, lib/grid.wgsl
// Lays GroupQueryAttention's new tokens out by head: all the queries, then the keys, then the values. They come by
// token, in three tensors or packed in one. {{ "Queries and keys get their rotary embedding on the way. " if turns }}One thread writes one element.

const WORKGROUP = {{ workgroup }}u;
const VALUES = 2u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let part = u32(i >= params.starts.y) + u32(i >= params.starts.z);
    let vector = (i - params.starts[part]) / params.head_size;
    let head = vector / params.tokens % params.heads[part];
    let token = vector / params.tokens / params.heads[part] * params.tokens + vector % params.tokens;
    let d = i % params.head_size;
    let at = token * params.widths[part] + params.offsets[part] + head * params.head_size + d;
{% if turns %}
    let row = position(token, params.positions);
    if part != VALUES && d < 2u * params.pairs && row != NOWHERE {
        y_set(i, turned(y_decode(bits_of(part, at)), y_decode(bits_of(part, partner_of(at, d))), d, row));
        return;
    }
{% endif %}
    y_set_bits(i, bits_of(part, at));
}

fn bits_of(part: u32, at: u32) -> u32 {
    if part == 0u {
        return q_bits(at);
    }
    if part == 1u {
        return k_bits(at);
    }
    return v_bits(at);
}
