#import lib/grid.wgsl, sort/keys.wgsl
// Chooses each token's k experts. A thread takes one of a token's logits, and counts those that beat it. Experts are
// few, so that is quicker than a sort. Logits are compared by their bits, and a tie goes to the later expert.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= logits_size() {
        return;
    }
    let expert = i % params.experts;
    let own = sort_key(logits_bits(i));
    var rank = 0u;
    for (var other = 0u; other < params.experts; other++) {
        let key = sort_key(logits_bits(i - expert + other));
        rank += u32((key > own) | ((key == own) & (other > expert)));
    }
    if rank < params.k {
        let at = i / params.experts * params.k + rank;
        chosen_set_bits(at, vec2(expert, 0u));
        best_set_bits(at, logits_bits(i));
    }
}
