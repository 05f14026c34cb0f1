#import common/indices.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// RotaryEmbedding: each head's leading elements form pairs, and each pair turns through its position's angle.
// One thread writes one element{{ ", in plain floats" if naive else ", with an unbounded exponent so that neither product overflows or is flushed" }}.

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
    // A pair's elements are `gap` apart: 1 if they are interleaved, and else half of those that turn.
    let is_first = d / params.gap % 2u == 0u;
    let pair = select(d % params.gap, d / 2u, params.gap == 1u);
    let partner = x_get(select(i - params.gap, i + params.gap, is_first));
    let cosine = cosines_get(angles * params.pairs + pair);
    let sine = sines_get(angles * params.pairs + pair);
{% if naive %}
    y_set(i, x_get(i) * cosine + partner * select(sine, -sine, is_first));
{% else %}
    let turned = wide_multiply(widen(partner), widen(flip_sign(sine, u32(is_first) << 31u)));
    y_set(i, narrow(wide_add(wide_multiply(widen(x_get(i)), widen(cosine)), turned)));
{% endif %}
}

// The token, counted through the whole batch, that one of x's head vectors belongs to.
fn token_of(vector: u32) -> u32 {
    return vector / (params.heads * params.length) * params.length + vector / params.token_step % params.length;
}
