#import signal/complex.wgsl, signal/samples.wgsl, lib/circle.wgsl, lib/grid.wgsl
// The textbook DFT: one thread sums each bin, term by term.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let signal = flat_thread(thread) / y_shape(2u);
    let k = flat_thread(thread) % y_shape(2u);
    if signal >= params.signals {
        return;
    }
    var sum = Complex();
    for (var j = 0u; j < params.length; j++) {
        let turned = sin_cos_turns(-f32(j * k % params.length) / f32(params.length));
        sum += times(plain_sample(signal, j){{ " * window_get(j)" if windowed }}, turned.yx);
    }
    set_bin(signal, k, finished(sum));
}
