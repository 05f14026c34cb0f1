{# The circular functions and their inverses. Each works on |x|, and puts the sign back on the bits. #}
#import lib/polynomials.wgsl, lib/circle.wgsl, lib/constants.wgsl, lib/functions.wgsl, lib/real.wgsl, lib/split.wgsl
// Infinities have no angle, and get that of 1.
fn sin_cos_of_size(x: Real) -> vec2<Real> { return sin_cos_of(angle_of(select(Real(1.0), size_of(x), is_finite(x)))); }

fn real_sin(x: Real) -> Real { return nan_unless(is_finite(x), odd_result(x, sin_cos_of_size(x).x)); }
fn real_cos(x: Real) -> Real { return nan_unless(is_finite(x), sin_cos_of_size(x).y); }

fn real_tan(x: Real) -> Real {
    let both = sin_cos_of_size(x);
    return nan_unless(is_finite(x), odd_result(x, opaque(both.x) / opaque(both.y)));
}

// Where asin's series ends. Past it, the half-angle identity brings the argument back below.
const ASIN_REACH = Real(0.5625);

// asin(x), for |x| <= ASIN_REACH. The head stays as it is.
fn split_asin(x: Split) -> Split {
    let value = split_value(x);
    return Split(x.head, opaque(fma(value * value * value, asin_series(value * value), x.tail)));
}

// acos(size), for a size from ASIN_REACH to 1.
fn acos_near_one(size: Real) -> Split { return split_scale(split_asin(split_root(0.5 * opaque(1.0 - size))), 2.0); }

// quarters * pi / 2 - angle.
fn short_of(quarters: Real, angle: Split) -> Real {
    let whole = split_scale(SPLIT_HALF_PI, quarters);
    return opaque(whole.head - angle.head) + opaque(whole.tail - angle.tail);
}

fn real_asin(x: Real) -> Real {
    let size = size_at_most(x, 2.0);
    if size <= ASIN_REACH {
        return odd_result(x, split_value(split_asin(Split(size, 0.0))));
    }
    return nan_unless(size <= 1.0, flip_sign(short_of(1.0, acos_near_one(size)), sign_of(x)));
}

fn real_acos(x: Real) -> Real {
    let size = size_at_most(x, 2.0);
    if size <= ASIN_REACH {
        return short_of(1.0, split_asin(split_of(x)));
    }
    let angle = acos_near_one(size);
    return nan_unless(size <= 1.0, select(split_value(angle), short_of(2.0, angle), sign_of(x) != 0u));
}

fn real_atan(x: Real) -> Real {
    let size = size_at_most(x, 0x1p60);
    let slope = opaque(select(size, 1.0 / size, size > 1.0));
    let angle = Split(slope, opaque(slope * slope * slope * atan_series(slope * slope)));
    return odd_result(x, select(split_value(angle), short_of(1.0, angle), size > 1.0));
}
