#import lib/grid.wgsl
// Copies each row's samples from `start` on, where a row is its history followed by its input.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let row = i / params.width;
    let time = params.start + i % params.width;
    if time >= params.history {
        y_set_bits(i, x_bits(row * params.length + time - params.history));
    } else {
        y_set_bits(i, {{ "past_bits(row * params.history + time)" if has_past else "0u" }});
    }
}
