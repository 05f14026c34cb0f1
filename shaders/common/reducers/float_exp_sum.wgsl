#import lib/exp_log.wgsl, lib/order.wgsl, lib/real.wgsl, lib/wide.wgsl
// The sum of e^x is kept as e^top * (1 + rest). Leaving the 1 out keeps the digits of a tiny rest,
// and scaling the rest by 2^HEADROOM keeps it from being flushed. A NaN travels in the rest.
const HEADROOM = {{ 128 if T.name == "float64" else 64 }};
fn empty() -> Acc { return Acc(infinity(0x80000000u), 0.0); }

fn lift(bits: Bits, k: u32) -> Acc {
    let value = to_real(bits);
    return Acc(value, select(Real(), value, is_nan(bits)));
}

fn merge(a: Acc, b: Acc) -> Acc {
{% if op not in ("Softmax", "LogSoftmax") %}
    // On bits, or NVIDIA turns the choice into a max(), which flushes a top that is needed to the last bit.
    let swap = below(order_key(to_bits(a.top)), order_key(to_bits(b.top)));
{% else %}
    let swap = a.top < b.top;
{% endif %}
    let term = exp_parts(-abs(a.top - b.top));
    let lower = fma(select(b.rest, a.rest, swap), power_of_two(-HEADROOM), Real(1)) * term.mantissa;
    let rest = fma(lower, power_of_two(term.exponent + HEADROOM), select(a.rest, b.rest, swap));
    return Acc(select(a.top, b.top, swap), rest);
}

fn finish(acc: Acc, count: u32) -> Bits {
    return to_bits(narrow(wide_add(widen(acc.top), wide_log1p(scaled(acc.rest, -HEADROOM)))));
}

// A row with a NaN, with +inf or with only -inf is NaN throughout.
fn is_valid(acc: Acc) -> bool { return is_finite(acc.top) && is_finite(acc.rest); }

{% if op == "LogSoftmax" %}
struct Row {
    top: Real,
    minus_log_sum: Real,
}

fn prepare(acc: Acc) -> Row {
    let log_sum = wide_log1p(scaled(acc.rest, -HEADROOM));
    let negated = select(narrow(Wide(-log_sum.mantissa, log_sum.exponent)), Real(), is_zero(acc.rest));
    return Row(acc.top, select(not_a_number(), negated, is_valid(acc)));
}

fn emit(row: Row, bits: Bits, k: u32) -> Bits {
    let gap = to_real(bits) - row.top;
    // The top element's result may be subnormal, which the addition would flush.
    return to_bits(select(gap + row.minus_log_sum, row.minus_log_sum, is_zero(gap)));
}
{% else %}
struct Row {
    top: Real,
    inverse_sum: Real,
}

fn prepare(acc: Acc) -> Row {
    let sum = scaled(fma(acc.rest, power_of_two(-HEADROOM), Real(1)), 0);
    let inverse = rounded_quotient(1.0, sum.mantissa) * power_of_two(-sum.exponent);
    return Row(acc.top, select(not_a_number(), inverse, is_valid(acc)));
}

fn emit(row: Row, bits: Bits, k: u32) -> Bits {
    let term = exp_parts(to_real(bits) - row.top);
    let share = term.mantissa * row.inverse_sum;
    if term.exponent > 40 - BIAS {
        return to_bits(share * power_of_two(term.exponent));
    }
    return to_bits(narrow(scaled(share, term.exponent)));
}
{% endif %}
