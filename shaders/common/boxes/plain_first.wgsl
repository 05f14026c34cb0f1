{# Sums of products that are tried in plain floats, and only redone in Wide where that may have gone wrong. #}
#import lib/real.wgsl, lib/wide.wgsl
fn empty() -> Acc { return Acc(Real(), 0, 0u); }
fn from_wide(w: Wide) -> Acc { return Acc(w.mantissa, w.exponent, 0u); }
fn to_wide(a: Acc) -> Wide { return scaled(a.value, a.exponent); }

fn lift(x: Real, careful: bool) -> Acc {
    if careful {
        return from_wide(widen(x));
    }
    return Acc(x, 0, (high_word(x) << 1u) | low_word(x));
}

fn weigh(weight: Real, a: Acc, careful: bool) -> Acc {
    if careful {
        return from_wide(wide_multiply(widen(weight), to_wide(a)));
    }
    return Acc(weight * a.value, 0, a.seen);
}

fn merge(a: Acc, b: Acc, careful: bool) -> Acc {
    if careful {
        return from_wide(wide_add(to_wide(a), to_wide(b)));
    }
    return Acc(a.value + b.value, 0, a.seen | b.seen);
}

// Whether a plain sum may have overflowed, or is so small that a flushed term could matter. Zeros sum safely.
fn is_doubtful(a: Acc) -> bool {
    return !is_finite(a.value) || (exponent_field(a.value) < {{ 2 * T.arithmetic.fraction_bits }} && a.seen != 0u);
}
