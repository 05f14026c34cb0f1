#import signal/butterflies.wgsl, signal/complex.wgsl, signal/samples.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/sizes.wgsl
// A Stockham FFT in one pass, so that each sample is read once and each bin written once (Govindaraju et al., "High
// Performance Discrete Fourier Transforms on Graphics Processors", 2008). A team of LANES threads holds a signal in
// its registers, and between two stages the points change hands through workgroup memory. Real and imaginary parts go
// one after the other, since that memory limits how many workgroups share a core.
// A signal with a tiny or a huge sample is scaled by its largest exponent, so that nothing leaves the range.

const WORKGROUP = {{ workgroup }}u;
const POINTS = {{ points }}u;
const SIGNALS = {{ signals }}u;
const LANES = WORKGROUP / SIGNALS;
{% set first, last = stages[0], stages[-1] %}

var<workgroup> held: array<Real, SIGNALS * POINTS + SIGNALS * POINTS / 32u>;
var<workgroup> extreme: array<atomic<u32>, SIGNALS>;
var<workgroup> scales: array<atomic<u32>, SIGNALS>;
var<private> own: array<Complex, {{ most }}> = array<Complex, {{ most }}>();

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // A team past the last signal repeats it. It cannot return: a barrier needs everyone.
    let team = thread.local / LANES;
    let lane = thread.local % LANES;
    let signal = min(flat_group(thread) * SIGNALS + team, params.signals - 1u);
{% for n in range(first.held) %}
    own[{{ n }}] = watched_sample(signal, point_of(lane, {{ n }}u, {{ first.radix }}u));
{% endfor %}
    if lane == 0u {
        atomicStore(&extreme[team], 0u);
        atomicStore(&scales[team], 0u);
    }
    workgroupBarrier();
    if saw_field_below(BIAS - 40) || saw_field_from(BIAS + 40) {
        atomicStore(&extreme[team], 1u);
    }
    workgroupBarrier();
    let is_plain = atomicLoad(&extreme[team]) == 0u;
    for (var j = select(lane, POINTS, is_plain); j < POINTS; j += LANES) {
        let parts = wide_sample(signal, j);
        atomicMax(&scales[team], max(scale_of(parts[0]), scale_of(parts[1])));
    }
    workgroupBarrier();
    let scale = atomicLoad(&scales[team]);
    // An index that is not constant would move `own` out of the registers, so these loops look at every point.
    for (var n = 0u; n < select({{ first.held }}u, 0u, is_plain); n++) {
        let parts = wide_sample(signal, point_of(lane, n, {{ first.radix }}u));
        let scaled_sample = Complex(scaled_down(parts[0], scale), scaled_down(parts[1], scale));
{% for n in range(first.held) %}
        own[{{ n }}] = select(own[{{ n }}], scaled_sample, n == {{ n }}u);
{% endfor %}
    }

{% for stage in stages %}
    join_{{ loop.index }}(lane);
  {% if not loop.last %}
    exchange_{{ loop.index }}(team * POINTS, lane);
  {% endif %}
{% endfor %}

    let bins = select(0u, y_shape(2u), flat_group(thread) * SIGNALS + team < params.signals);
    for (var n = 0u; n < select({{ last.held }}u, 0u, is_plain); n++) {
        var bin = Complex();
{% for n in range(last.held) %}
        bin = select(bin, own[{{ n }}], n == {{ n }}u);
{% endfor %}
        bin = finished(bin);
        store_bin(signal, lane, n, bins, Complex(scaled_back(bin.x, scale), scaled_back(bin.y, scale)));
    }
{% for n in range(last.held) %}
    store_bin(signal, lane, {{ n }}u, select(0u, bins, is_plain), finished(own[{{ n }}]));
{% endfor %}
}

// A thread's n-th point belongs to this one of a stage's butterflies. Threads with none left repeat the last.
fn butterfly_of(lane: u32, n: u32, radix: u32) -> u32 { return min(lane + n / radix * LANES, POINTS / radix - 1u); }
fn has_butterfly(lane: u32, n: u32, radix: u32) -> bool { return lane + n / radix * LANES < POINTS / radix; }
fn point_of(lane: u32, n: u32, radix: u32) -> u32 { return butterfly_of(lane, n, radix) + n % radix * (POINTS / radix); }

fn store_bin(signal: u32, lane: u32, n: u32, bins: u32, bin: Complex) {
    let k = point_of(lane, n, {{ last.radix }}u);
    if has_butterfly(lane, n, {{ last.radix }}u) & (k < bins) {
        set_parts(bin_offset(signal, 0u) + k * y_stride(2u), bin);
    }
}

// With a gap after each 32, so that strided writes spread over the memory banks.
fn slot(i: u32) -> u32 { return i + i / 32u; }

// With a power of two, the two parts share no bits, and the constant one folds into the address.
fn slot_after(first: u32, offset: u32) -> u32 {
    return select(slot(first + offset), slot(first) + slot(offset), (POINTS & (POINTS - 1u)) == 0u);
}

// Leaves a part of a stage's n-th result where the next stage looks for it.
fn give(base: u32, lane: u32, n: u32, radix: u32, done: u32, part: Real) {
    let butterfly = butterfly_of(lane, n, radix);
    if has_butterfly(lane, n, radix) {
        held[slot_after(base + butterfly / done * done * radix + butterfly % done, n % radix * done)] = part;
    }
}

fn take(base: u32, lane: u32, n: u32, radix: u32) -> Real {
    return held[slot_after(base + butterfly_of(lane, n, radix), n % radix * (POINTS / radix))];
}

fn watched_sample(signal: u32, j: u32) -> Complex {
    let parts = plain_sample(signal, j);
    watch(parts.x);
    watch(parts.y);
{% if windowed %}
    watch(window_get(j));
{% endif %}
    return parts{{ " * window_get(j)" if windowed }};
}
{% for radix, done, count in stages %}

// Joins {{ radix }} transforms of {{ done }} points at each frequency.
fn join_{{ loop.index }}(lane: u32) {
  {% for start in range(0, count, radix) %}
    let bins{{ start }} = transform_{{ radix }}(array(
    {% for t in range(radix) %}
        {{ "times(own[%d], root(%du + butterfly_of(lane, %du, %du) %% %du))" % (start + t, t * done, start, radix, done) if t and done > 1 else "own[%d]" % (start + t) }},
    {% endfor %}
    ));
    {% for t in range(radix) %}
    own[{{ start + t }}] = bins{{ start }}[{{ t }}];
    {% endfor %}
  {% endfor %}
}
  {% if not loop.last %}
    {% set later = loop.nextitem %}

fn exchange_{{ loop.index }}(base: u32, lane: u32) {
    {% for part in "xy" %}
      {% for n in range(count) %}
    give(base, lane, {{ n }}u, {{ radix }}u, {{ done }}u, own[{{ n }}].{{ part }});
      {% endfor %}
    workgroupBarrier();
      {% for n in range(later.held) %}
    own[{{ n }}].{{ part }} = take(base, lane, {{ n }}u, {{ later.radix }}u);
      {% endfor %}
    workgroupBarrier();
    {% endfor %}
}
  {% endif %}
{% endfor %}

// The table holds each stage's roots of unity in the order in which its threads read them.
fn root(i: u32) -> Complex { return bitcast<Complex>(roots_bits(i)); }
