{#
  Exponentials, and the functions built on them. Each takes any Real, subnormal, infinite or NaN, on any driver.
  A function named *_parts gives a Wide whose mantissa is only near 1, which saves normalising it.
#}
#import lib/polynomials.wgsl, lib/exp_log.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
// Past this, e^x times any two Reals is out of range.
const EXP_REACH = Real({{ 2304 if T.name == "float64" else 320 }}.0);

fn from_parts(parts: Wide) -> Real {
    if abs(parts.exponent) < BIAS - 30 {
        return parts.mantissa * power_of_two(parts.exponent);
    }
    return narrow(scaled(parts.mantissa, parts.exponent));
}

fn wide_times_parts(x: Real, parts: Wide) -> Wide {
    let w = widen(x);
    return scaled(w.mantissa * parts.mantissa, w.exponent + parts.exponent);
}

// Results above this owe nothing to how the driver treats subnormals.
const SAFELY_NORMAL = Real({{ "0x1p-1000" if T.name == "float64" else "0x1p-110" }});

// The plain product comes first, and stands unless it is near an end of the range. The mantissa is 0 or about 1.
fn times_parts(x: Real, parts: Wide) -> Real {
    let plain = x * opaque(parts.mantissa * power_of_two(parts.exponent));
    if abs(parts.exponent) < BIAS - 16 && exponent_field(x) != 0 && abs(plain) > SAFELY_NORMAL {
        return plain;
    }
    return narrow(wide_times_parts(x, parts));
}

fn unless_nan(x: Real, result: Real) -> Real { return select(result, x, real_is_nan(x)); }

fn nan_unless(defined: bool, result: Real) -> Real { return select(not_a_number(), result, defined); }

// For a function that is x itself near zero, where float arithmetic would lose a subnormal or the sign of zero.
fn unless_tiny_or_nan(x: Real, result: Real) -> Real {
    return select(result, x, size_is_below(x, 0x1p-60) || real_is_nan(x));
}

// The same for an odd function, from its value at |x|.
fn odd_result(x: Real, of_size: Real) -> Real { return unless_tiny_or_nan(x, flip_sign(of_size, sign_of(x))); }

// e^(x.head + x.tail) is (1 + mantissa) * 2^exponent. It needs |x| <= EXP_REACH.
fn reduced_exp(x: Split) -> Wide {
    let whole = round(f32(x.head + x.tail) * 1.4426950408889634);
    let r = opaque(fma(Real(whole), -LN2_HIGH, x.head)) + fma(Real(whole), -LN2_LOW, x.tail);
    return Wide(opaque(fma(r * r, fma(r, exp_series(r), 0.5), r)), i32(whole));
}

fn split_exp_parts(x: Split) -> Wide {
    let reduced = reduced_exp(x);
    return Wide(1.0 + reduced.mantissa, reduced.exponent);
}

// x, or the end of the exponential's reach on its side.
fn within_reach(x: Real) -> Split { return Split(flip_sign(size_at_most(x, EXP_REACH), sign_of(x)), 0.0); }

{% if T.name != "float64" %}
// e^x for |x| <= 80, where neither it nor any step leaves the range.
fn plain_exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves the result's exponent field in the low bits.
    const SHIFTER = 0x1.8p23f + 127.0;
    let shifted = opaque(fma(x, 1.4426950408889634, SHIFTER));
    let whole = shifted - SHIFTER;
    let r = fma(whole, -LN2_LOW, opaque(fma(whole, -LN2_HIGH, x)));
    let power = bitcast<f32>(bitcast<u32>(shifted) << 23u);
    return fma(fma(r, fma(r, exp_series(r), 0.5), 1.0), r, 1.0) * power;
}

{% endif %}
fn real_exp(x: Real) -> Real { return unless_nan(x, from_parts(split_exp_parts(within_reach(x)))); }
fn real_log(x: Real) -> Real { return wide_log(widen(x)); }

fn expm1_parts(x: Split) -> Wide {
    let reduced = reduced_exp(x);
    let offset = opaque(1.0 - power_of_two(clamp(-reduced.exponent, -70, 70)));
    let parts = Wide(opaque(reduced.mantissa + offset), reduced.exponent);
    if reduced.exponent < 0 {
        return Wide(parts.mantissa * power_of_two(max(parts.exponent, -70)), 0);
    }
    return parts;
}

fn real_expm1(x: Real) -> Real { return unless_tiny_or_nan(x, from_parts(expm1_parts(within_reach(x)))); }

fn real_log1p(x: Real) -> Real {
    if !is_finite(x) || x <= -1.0 {
        return real_log(x + 1.0);
    }
    return unless_tiny_or_nan(x, log_of_one_plus(x));
}

fn real_tanh(x: Real) -> Real {
    let size = size_at_most(x, 20.0);
    let near = fma(size * size * size, tanh_series(size * size), size);
    let growth = split_exp_parts(Split(2.0 * size, 0.0));
    let far = 1.0 - opaque(2.0 / fma(growth.mantissa, power_of_two(growth.exponent), 1.0));
    return odd_result(x, select(far, near, size < 0.625));
}

// The value of parts that are at most about 1, where 2^-70 is as good as nothing.
fn small_value(parts: Wide) -> Real { return parts.mantissa * power_of_two(max(parts.exponent, -70)); }

fn sigmoid_parts(x: Split) -> Wide {
    let negative = sign_of(x.head) != 0u;
    let decay = split_exp_parts(Split(-abs(x.head), select(-x.tail, x.tail, negative)));
    let small = opaque(small_value(decay));
    // 1 / (1 + e) is 1 - e / (1 + e), in which the error of the division shrinks with e.
    let share = opaque(small / (1.0 + small));
    let factor = select(Real(1.0), decay.mantissa, negative);
    return Wide(fma(-factor, share, factor), select(0, decay.exponent, negative));
}

{% if T.name == "float16" %}
// Beyond 40, not even its product with a float16 can tell it from 0 or 1.
fn plain_sigmoid(x: f32) -> f32 { return 1.0 / (1.0 + plain_exp(clamp(-x, -40.0, 40.0))); }
fn real_sigmoid(x: Real) -> Real { return unless_nan(x, plain_sigmoid(x)); }
{% else %}
fn real_sigmoid(x: Real) -> Real { return unless_nan(x, from_parts(sigmoid_parts(within_reach(x)))); }
{% endif %}

fn real_softplus(x: Real) -> Real {
    let decay = split_exp_parts(Split(-size_at_most(x, EXP_REACH), 0.0));
    let excess = opaque(log_of_one_plus(opaque(small_value(decay))));
    if sign_of(x) == 0u {
        return x + excess;
    }
    return unless_nan(x, select(excess, from_parts(decay), decay.exponent < -60));
}
