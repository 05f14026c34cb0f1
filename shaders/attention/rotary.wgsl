#import attention/turning.wgsl, common/indices.wgsl, lib/grid.wgsl
// RotaryEmbedding: each head's leading elements form pairs, and each pair turns through its position's angle.
// One thread writes one element.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let d = i % params.head_size;
    let token = token_of(i / params.head_size);
    let angles = {{ "position(token, params.positions)" if has_positions else "token" }};
    if d >= 2u * params.pairs{{ " || angles == NOWHERE" if has_positions }} {
        y_set_bits(i, x_bits(i));
        return;
    }
    y_set(i, turned(x_get(i), x_get(partner_of(i, d)), d, angles));
}

// The token, counted through the whole batch, that one of x's head vectors belongs to.
fn token_of(vector: u32) -> u32 {
    return vector / (params.heads * params.length) * params.length + vector / params.token_step % params.length;
}
