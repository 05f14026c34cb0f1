#import lib/grid.wgsl
// From GroupQueryAttention's seqlens_k: each sequence's length, and each new token's place in its sequence.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < lengths_size() {
        lengths_set_bits(i, vec2(length_of(i), 0u));
    }
    if i < places_size() {
        places_set_bits(i, vec2({{ "length_of(i / params.tokens) - params.tokens + " if not is_prompt }}i % params.tokens, 0u));
    }
}

// One that does not fit is reported to the host, and later passes get one that does.
fn length_of(sequence: u32) -> u32 {
    let stated = given_bits(sequence) + 1u;
    if stated < params.least || stated > params.most {
        bad_length_atomic_max(0u, ~sequence);
        return params.most;
    }
    return stated;
}
