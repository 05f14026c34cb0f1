#import lib/grid.wgsl
// Writes the new tokens' keys and values into caches that have room for them, as each sequence's last.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.count {
        return;
    }
    let line = i / params.head_size / params.tokens;  // one head of one sequence
    let first = line * params.capacity + lengths_bits(line / params.heads).x - params.tokens;
    let at = first * params.head_size + i % (params.tokens * params.head_size);
    keys_set_bits(at, fresh_bits(params.start + i));
    values_set_bits(at, fresh_bits(params.start + params.count + i));
}
