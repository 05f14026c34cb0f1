{# The largest product of an element and its weights, none of which is negative. A NaN propagates. #}
#import lib/real.wgsl, lib/wide.wgsl
fn empty() -> Acc { return Acc(infinity(0x80000000u), 0); }
fn from_wide(w: Wide) -> Acc { return Acc(w.mantissa, w.exponent); }
fn element(at: u32, careful: bool) -> Acc { return from_wide(widen(x_get(at))); }

// A weight of zero gives zero even of an infinity.
fn weigh(weight: Real, a: Acc, careful: bool) -> Acc {
    if is_zero(weight) && !real_is_nan(a.mantissa) {
        return Acc();
    }
    return from_wide(wide_multiply(widen(weight), Wide(a.mantissa, a.exponent)));
}

fn merge(a: Acc, b: Acc, careful: bool) -> Acc {
    let lead = wide_add(Wide(a.mantissa, a.exponent), Wide(-b.mantissa, b.exponent)).mantissa;
    let b_wins = real_is_nan(b.mantissa) || (sign_of(lead) != 0u && !real_is_nan(lead));
    return Acc(select(a.mantissa, b.mantissa, b_wins), select(a.exponent, b.exponent, b_wins));
}

// A sample outside the image counts as a zero.
fn store(output: u32, box: Box, total: Acc) {
    var best = total;
    if has_blanks(box) {
        best = merge(best, Acc(), true);
    }
    y_set(output, narrow(Wide(best.mantissa, best.exponent)));
}
