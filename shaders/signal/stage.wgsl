#import signal/complex.wgsl, signal/samples.wgsl, lib/grid.wgsl, lib/real.wgsl
// One stage of a Stockham FFT of `params.points` points. A thread joins RADIX transforms of `params.done`
// points at one frequency, and writes the results in order, so no pass is needed to unscramble them.

const WORKGROUP = {{ workgroup }}u;
const RADIX = {{ radix }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let gap = params.points / RADIX;
    let signal = flat_thread(thread) / gap;
    let j = flat_thread(thread) % gap;
    if signal >= params.signals {
        return;
    }
    let frequency = j % params.done;
    var terms = array<Complex, RADIX>();
    for (var t = 0u; t < RADIX; t++) {
        terms[t] = times(load(signal, j + t * gap), roots[t * frequency * (gap / params.done)].z);
    }
    for (var k = 0u; k < RADIX; k++) {
        var sum = terms[0];
        for (var t = 1u; t < RADIX; t++) {
            sum += times(terms[t], roots[t * k % RADIX * gap].z);
        }
        store(signal, (j - frequency) * RADIX + frequency + k * params.done, sum);
    }
}

fn load(signal: u32, j: u32) -> Complex {
{% if source == "signal" %}
    if j >= params.length {
        return Complex();
    }
    let parts = wide_sample(among_all(signal), j);
    let scale = scales_get(among_all(signal));
    let value = Complex(scaled_down(parts[0], scale), scaled_down(parts[1], scale));
    return {{ "times(value, chirp[j].z)" if chirped else "value" }};
{% elif source == "chirp" %}
    // What Bluestein's algorithm convolves with: the conjugate chirp, on both sides of zero.
    let distance = min(j, params.points - j);
    return select(Complex(), conjugate(chirp[min(distance, params.length - 1u)].z), distance < params.length);
{% elif source == "product" %}
    // Between two conjugates, this transform is the inverse that completes the convolution.
    return conjugate(times(earlier[signal * params.points + j].z, response[j].z));
{% else %}
    return earlier[signal * params.points + j].z;
{% endif %}
}

fn store(signal: u32, k: u32, sum: Complex) {
{% if is_last %}
    if k < y_shape(2u) {
        let bin = finished({{ "times(conjugate(sum), chirp[k].z) / Real(params.points)" if chirped else "sum" }});
        let scale = scales_get(among_all(signal));
        set_bin(among_all(signal), k, Complex(scaled_back(bin.x, scale), scaled_back(bin.y, scale)));
    }
{% else %}
    later[signal * params.points + k].z = sum;
{% endif %}
}
