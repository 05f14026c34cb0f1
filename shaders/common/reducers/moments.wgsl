{# A row's statistics, in units of 2^exponent so that no square overflows or is flushed. #}
#import lib/order.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
{# The mean is pivot + offset, which has twice a float's digits. The spread is the sum that `measure` names. #}
const LOWEST_EXPONENT = -2 * BIAS;
fn empty() -> Acc { return Acc(0.0, 0.0, 0.0, LOWEST_EXPONENT, 0u); }

fn lift(bits: Bits, k: u32) -> Acc {
    let value = widen(to_real(bits));
    let m = value.mantissa;
    let exponent = select(value.exponent, LOWEST_EXPONENT, is_zero(m));
{% if measure == "deviations" %}
    return Acc(m, 0.0, select(not_a_number(), Real(), is_finite(m)), exponent, 1u);
{% else %}
    return Acc(0.0, 0.0, {{ "m * m" if measure == "squares" else "abs(m)" }}, exponent, 1u);
{% endif %}
}

// The same statistics in larger units. What lies very far below them is negligible, and need not be exact.
fn in_units(acc: Acc, exponent: i32) -> Acc {
    let factor = power_of_two(max(acc.exponent - exponent, 3 - BIAS / 2));
    let spread = acc.spread * factor{{ " * factor" if measure != "magnitudes" }};
    return Acc(acc.pivot * factor, acc.offset * factor, spread, exponent, acc.count);
}

fn merge(first: Acc, second: Acc) -> Acc {
    let exponent = max(first.exponent, second.exponent);
    let a = in_units(first, exponent);
    let b = in_units(second, exponent);
    let count = a.count + b.count;
{% if measure == "deviations" %}
    if a.count == 0u {
        return second;
    }
    // The pairwise update: move a's mean towards b's, and add the spread that lies between the two.
    let gap = opaque(b.pivot - a.pivot) + (b.offset - a.offset);
    let moved = gap * (Real(b.count) / Real(count));
    if !is_finite(gap) {
        return Acc(a.pivot + b.pivot, 0.0, not_a_number(), exponent, count);
    }
    let shift = opaque(a.offset + moved);
    let pivot = opaque(a.pivot + shift);
    let spread = a.spread + b.spread + gap * moved * Real(a.count);
    return Acc(pivot, shift - opaque(pivot - a.pivot), spread, exponent, count);
{% else %}
    return Acc(0.0, 0.0, a.spread + b.spread, exponent, count);
{% endif %}
}
