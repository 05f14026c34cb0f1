#import signal/butterflies.wgsl, signal/complex.wgsl, signal/samples.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/sizes.wgsl
// A Stockham FFT whose stages all run in workgroup memory, so that each sample is read once and each bin written once.
// A team of LANES threads loads a signal and stores it. In between, all threads share the butterflies of all signals.
// A signal with a tiny or a huge sample is scaled by its largest exponent, so that nothing leaves the range.

const WORKGROUP = {{ workgroup }}u;
const POINTS = {{ points }}u;
const SIGNALS = {{ signals }}u;
const LANES = WORKGROUP / SIGNALS;

var<workgroup> held: array<Complex, SIGNALS * POINTS + SIGNALS * POINTS / 16u>;
var<workgroup> extreme: array<atomic<u32>, SIGNALS>;
var<workgroup> scales: array<atomic<u32>, SIGNALS>;

// With a gap after each 16, so that strided writes spread over the memory banks.
fn slot(i: u32) -> u32 { return i + i / 16u; }

// With a power of two, the two parts share no bits, and the constant one folds into the address.
fn slot_after(first: u32, offset: u32) -> u32 {
    return select(slot(first + offset), slot(first) + slot(offset), (POINTS & (POINTS - 1u)) == 0u);
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // A team past the last signal repeats it. It cannot return: a barrier needs everyone.
    let team = thread.local / LANES;
    let lane = thread.local % LANES;
    let signal = min(flat_group(thread) * SIGNALS + team, params.signals - 1u);
    if lane == 0u {
        atomicStore(&extreme[team], 0u);
        atomicStore(&scales[team], 0u);
    }
    workgroupBarrier();

{% set each = range((points * signals + workgroup - 1) // workgroup) %}
{% for iteration in each %}
    let sample{{ iteration }} = watched_sample(signal, min(lane + {{ iteration }}u * LANES, POINTS - 1u));
{% endfor %}
{% for iteration in each %}
    if lane + {{ iteration }}u * LANES < POINTS { held[slot_after(team * POINTS + lane, {{ iteration }}u * LANES)] = sample{{ iteration }}; }
{% endfor %}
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
    for (var j = select(lane, POINTS, is_plain); j < POINTS; j += LANES) {
        let parts = wide_sample(signal, j);
        held[slot(team * POINTS + j)] = Complex(scaled_down(parts[0], scale), scaled_down(parts[1], scale));
    }
    workgroupBarrier();

{% for stage in stages %}
    stage_{{ loop.index }}(thread.local);
{% endfor %}

    let bins = select(0u, y_shape(2u), flat_group(thread) * SIGNALS + team < params.signals);
    for (var k = select(lane, bins, is_plain); k < bins; k += LANES) {
        let bin = finished(held[slot(team * POINTS + k)]);
        set_bin(signal, k, Complex(scaled_back(bin.x, scale), scaled_back(bin.y, scale)));
    }
    let first = bin_offset(signal, 0u);
    let end = select(0u, bins, is_plain);
{% for iteration in each %}
    if lane + {{ iteration }}u * LANES < end {
        set_parts(first + (lane + {{ iteration }}u * LANES) * y_stride(2u), finished(held[slot_after(team * POINTS + lane, {{ iteration }}u * LANES)]));
    }
{% endfor %}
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
{% for radix, done in stages %}
  {% set number, gap = loop.index, points // radix %}
  {% set iterations = range((signals * gap + workgroup - 1) // workgroup) %}

// Joins {{ radix }} transforms of {{ done }} points at each frequency. All is read before any is overwritten.
fn stage_{{ number }}(local: u32) {
  {% for iteration in iterations %}
    let bins{{ iteration }} = join_{{ number }}(min(local + {{ iteration }}u * WORKGROUP, {{ signals * gap - 1 }}u));
  {% endfor %}
    workgroupBarrier();
  {% for iteration in iterations %}
    keep_{{ number }}(local + {{ iteration }}u * WORKGROUP, bins{{ iteration }});
  {% endfor %}
    workgroupBarrier();
}

fn join_{{ number }}(butterfly: u32) -> array<Complex, {{ radix }}> {
    let first = butterfly / {{ gap }}u * POINTS + butterfly % {{ gap }}u;
    return transform_{{ radix }}(array(
  {% for t in range(radix) %}
    {% set point = "held[slot_after(first, %du)]" % (t * gap) %}
        {{ "times(%s, root(%du + butterfly %% %du))" % (point, t * done, done) if t and done > 1 else point }},
  {% endfor %}
    ));
}

fn keep_{{ number }}(butterfly: u32, bins: array<Complex, {{ radix }}>) {
    if butterfly < {{ signals * gap }}u {
        let first = butterfly / {{ done }}u * {{ done * radix }}u + butterfly % {{ done }}u;
  {% for k in range(radix) %}
        held[slot_after(first, {{ k * done }}u)] = bins[{{ k }}];
  {% endfor %}
    }
}
{% endfor %}

// The table holds each stage's roots of unity in the order in which its threads read them.
fn root(i: u32) -> Complex { return bitcast<Complex>(roots_bits(i)); }
