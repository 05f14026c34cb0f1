#import lib/exp_log.wgsl, lib/order.wgsl, lib/real.wgsl, lib/sizes.wgsl, lib/wide.wgsl
{% set double = T.name == "float64" %}
// Small and large values are scaled towards 1 and summed apart, so nothing is flushed or overflows.
const EDGE = {{ 350 if double else 40 }};
const RESCALE = {{ 680 if double else 88 }};
fn empty() -> Acc { return Acc(); }

fn lift(bits: Bits, k: u32) -> Acc {
    let value = to_real(bits);
    let is_small = exponent_field(value) < BIAS - EDGE;
    let is_large = exponent_field(value) >= BIAS + EDGE;
    let t = select(value * select(Real(1), power_of_two(-RESCALE), is_large), scale_up(value, RESCALE), is_small);
    let term = term_of(t);
    return Acc(select(Real(), term, is_small), select(term, Real(), is_small | is_large), select(Real(), term, is_large));
}

fn term_of(t: Real) -> Real { return {{ {"value": "t", "abs": "abs(t)", "square": "t * t"}[term] }}; }

// The same in a third of the instructions, for as long as `all_were_plain`.
fn lift_plainly(bits: Bits, k: u32) -> Acc {
    watch(to_real(bits));
    return Acc(0.0, term_of(to_real(bits)), 0.0);
}

{% if T.name == "float16" %}
fn all_were_plain() -> bool { return true; }
{% else %}
fn all_were_plain() -> bool { return !saw_field_below(BIAS - EDGE) && !saw_field_from(BIAS + EDGE); }
{% endif %}

fn merge(a: Acc, b: Acc) -> Acc { return Acc(a.small + b.small, a.medium + b.medium, a.large + b.large); }

fn finish(acc: Acc, count: u32) -> Bits {
{% if result == "sum" %}
    if is_zero(acc.small) && is_zero(acc.large) {
        return to_bits(acc.medium);
    }
{% endif %}
    let shift = {{ "2 * " if term == "square" }}RESCALE;
    let sum = wide_add(wide_add(scaled(acc.small, -shift), scaled(acc.medium, 0)), scaled(acc.large, shift));
    return to_bits({{ {
        "sum": "narrow(sum)",
        "mean": "narrow(wide_divide(sum, scaled(Real(count), 0)))",
        "root": "narrow(wide_sqrt(sum))",
        "log": "wide_log(sum)",
    }[result] }});
}
