{# The signals and their transforms. x and y are viewed as group x signal x sample x part. #}
#import signal/complex.wgsl, lib/real.wgsl, lib/wide.wgsl
// Many signals are transformed a piece at a time, and the stages count them from their piece's start.
fn among_all(signal: u32) -> u32 { return {{ "corner_get(0u) + " if in_pieces }}signal; }

fn is_inverse() -> bool { return params.inverse == 1u; }
fn is_half() -> bool { return params.is_half == 1u; }
fn has_sample(j: u32) -> bool { return j < x_shape(2u); }
fn is_complex() -> bool { return x_shape(3u) == 2u; }

// The offset in x of a signal's j-th sample.
fn sample_offset(signal: u32, j: u32) -> u32 {
    return x_offset(x_Indices(signal / x_shape(1u), signal % x_shape(1u), j, 0u));
}

// A sample as the forward transform takes it, before any window. An inverse is the forward transform
// between two conjugates.
fn plain_sample(signal: u32, j: u32) -> Complex {
    // Half of a real signal's spectrum stands for its mirror image too, so the two ends are real.
    let is_mirrored = is_half() && j > params.length - j;
    let is_end = is_half() && (j == 0u || j == params.length - j);
    let source = select(j, params.length - j, is_mirrored);
    // With no branch, so that a thread's loads can all be on their way at once.
    let is_given = has_sample(source);
    let at = select(0u, sample_offset(signal, source), is_given);
    let parts = parts_at(at);
    let imaginary = flip_sign(parts.y, u32(is_mirrored != is_inverse()) << 31u);
    return select(Complex(), Complex(parts.x, imaginary), vec2(is_given, is_given & is_complex() & !is_end));
}

fn parts_at(at: u32) -> Complex { return Complex(x_get(at), x_get(at + u32(is_complex()))); }

fn wide_sample(signal: u32, j: u32) -> array<Wide, 2> {
    let parts = plain_sample(signal, j);
{% if windowed %}
    let weight = widen(window_get(j));
    return array(wide_multiply(widen(parts.x), weight), wide_multiply(widen(parts.y), weight));
{% else %}
    return array(widen(parts.x), widen(parts.y));
{% endif %}
}

// A signal's scale is its largest exponent plus SCALE_BIAS.
const SCALE_BIAS = 4096;
const NOT_FINITE = 0xffffffffu;

fn scale_of(part: Wide) -> u32 {
    return select(NOT_FINITE, select(u32(part.exponent + SCALE_BIAS), 0u, is_zero(part.mantissa)), is_finite(part.mantissa));
}

fn scaled_down(part: Wide, scale: u32) -> Real {
    return part.mantissa * power_of_two(clamp(part.exponent + SCALE_BIAS - i32(scale), -100, 0));
}

fn scaled_back(part: Real, scale: u32) -> Real {
    let value = widen(part);
    return select(narrow(Wide(value.mantissa, value.exponent + i32(scale) - SCALE_BIAS)), not_a_number(), scale == NOT_FINITE);
}

// Undoes the first conjugate of an inverse, and divides by the length.
fn finished(sum: Complex) -> Complex {
    if is_inverse() {
        return conjugate(sum) / Real(params.length);
    }
    return sum;
}

fn bin_offset(signal: u32, k: u32) -> u32 { return y_offset(y_Indices(signal / y_shape(1u), signal % y_shape(1u), k, 0u)); }
fn set_bin(signal: u32, k: u32, bin: Complex) { set_parts(bin_offset(signal, k), bin); }

fn set_parts(at: u32, bin: Complex) {
    y_set(at, bin.x);
    if y_shape(3u) == 2u {
        y_set(at + 1u, bin.y);
    }
}
