#import signal/samples.wgsl, lib/grid.wgsl
// Finds each signal's largest exponent. The transform works on values scaled by it, so that nothing
// overflows on the way, and nothing that matters is flushed.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let signal = flat_thread(thread) / params.lanes;
    if signal >= scales_size() {
        return;
    }
    var scale = 0u;
    for (var j = flat_thread(thread) % params.lanes; j < params.length; j += params.lanes) {
        let parts = wide_sample(signal, j);
        scale = max(scale, max(scale_of(parts[0]), scale_of(parts[1])));
    }
    scales_atomic_max(signal, scale);
}
