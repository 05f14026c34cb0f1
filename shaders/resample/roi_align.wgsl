{# y is [rois, channels, rows, columns]. On an axis, each of a bin's samples inside the image is two taps. #}
#import lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl

// A bin's samples along one axis.
struct Samples {
    origin: Real,
    step: Real,
    total: u32,
    first: u32,  // of those inside the image
    inside: u32,
}

struct Box {
    base: u32,
    counts: Counts,
    samples: array<Samples, 2>,
}

fn locate(output: u32) -> Box {
    let place = y_indices(output);
    let image = indices_bits(place[0]);
    if image.y != 0u || image.x >= x_shape(0u) {
        bad_index_atomic_max(0u, ~place[0]);
        return Box();
    }
    let rows = bin_samples(place[0], 0u, place[2]);
    let columns = bin_samples(place[0], 1u, place[3]);
    let base = image.x * x_stride(0u) + place[1] * x_stride(1u);
    return Box(base, Counts(2u * rows.inside, 2u * columns.inside), array(rows, columns));
}

fn corner(at: u32) -> Real {
    let scaled_up = rois_get(at) * Real(params.scale);
    if !is_finite(scaled_up) || abs(scaled_up) > {{ farthest }}.0 {
        bad_corner_atomic_max(0u, ~at);
        return Real();
    }
    return opaque(opaque(scaled_up) - Real(params.shift));
}

fn divided(a: Real, b: u32) -> Real { return narrow(wide_divide(widen(a), scaled(Real(b), 0))); }

fn bin_samples(roi: u32, axis: u32, bin: u32) -> Samples {
    let start = corner(4u * roi + 1u - axis);
    let extent = opaque(corner(4u * roi + 3u - axis) - start);
    let side = divided(select(extent, max(extent, Real(1)), params.shift == 0.0), y_shape(axis + 2u));
    let whole = u32(max(side, Real()));
    let adaptive = whole + u32(Real(whole) < side);
    let total = select(params.ratio, adaptive, params.ratio == 0u);
    var samples = Samples(opaque(start + opaque(Real(bin) * side)), divided(side, max(total, 1u)), total, 0u, 0u);
    samples.first = samples_before(samples, axis, false);
    samples.inside = samples_before(samples, axis, true) - samples.first;
    return samples;
}

fn sample_at(samples: Samples, i: u32) -> Real { return opaque(samples.origin + opaque((Real(i) + 0.5) * samples.step)); }

// By bisection, how many samples come before the one that enters the image, or the one that `leaves` it.
fn samples_before(samples: Samples, axis: u32, leaves: bool) -> u32 {
    var low = 0u;
    var high = samples.total;
    while low < high {
        let middle = (low + high) / 2u;
        let at = sample_at(samples, middle);
        let beyond = select(at > Real(x_shape(axis + 2u)), at < -1.0, leaves == (samples.step < 0.0));
        if beyond != leaves {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}

fn coordinate(box: Box, axis: u32, tap: u32) -> Real {
    let samples = box.samples[axis];
    return min(max(sample_at(samples, samples.first + tap / 2u), Real()), Real(x_shape(axis + 2u) - 1u));
}

fn tap_offset(box: Box, axis: u32, tap: u32) -> u32 {
    return min(u32(coordinate(box, axis, tap)) + tap % 2u, x_shape(axis + 2u) - 1u) * x_stride(axis + 2u);
}

fn tap_weight(box: Box, axis: u32, tap: u32) -> Real {
    let at = coordinate(box, axis, tap);
    let fraction = opaque(at - Real(u32(at)));
    return select(1.0 - fraction, fraction, tap % 2u == 1u);
}

fn divisor(box: Box) -> Wide { return scaled(max(Real(box.samples[0].total) * Real(box.samples[1].total), Real(1)), 0); }

fn has_blanks(box: Box) -> bool {
    return box.samples[0].inside < max(box.samples[0].total, 1u) || box.samples[1].inside < max(box.samples[1].total, 1u);
}
