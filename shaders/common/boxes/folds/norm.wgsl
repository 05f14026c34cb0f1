{# The p-th root of the sum of |x|^p. `order` is p where that is 1 or 2, and otherwise 0. #}
#import lib/exp_log.wgsl, lib/real.wgsl, lib/wide.wgsl
{% include "common/boxes/plain_first.wgsl" %}

fn element(at: u32, careful: bool) -> Acc {
    let size = size_of(x_get(at));
{% if order == 1 %}
    return lift(size, careful);
{% elif order == 2 %}
    return weigh(size, lift(size, careful), careful);
{% else %}
    var power = lift(Real(1), careful);
    let base = lift(size, careful);
    for (var bit = firstLeadingBit(params.p) + 1u; bit > 0u; bit--) {
        power = product(power, power, careful);
        if ((params.p >> (bit - 1u)) & 1u) != 0u {
            power = product(power, base, careful);
        }
    }
    return Acc(power.value, power.exponent, base.seen);
{% endif %}
}

fn product(a: Acc, b: Acc, careful: bool) -> Acc {
    let partly = weigh(a.value, b, careful);
    return Acc(partly.value, partly.exponent + a.exponent, 0u);
}

// With the exponent as whole * p - rest, the root is 2^whole times a number in [1/2, 1].
fn root(sum: Wide) -> Wide {
    if is_zero(sum.mantissa) || !is_finite(sum.mantissa) {
        return sum;
    }
    let size = u32(abs(sum.exponent + 1));
    let whole = select(i32((size + params.p - 1u) / params.p), -i32(size / params.p), sum.exponent < 0);
    let rest = whole * i32(params.p) - sum.exponent;
    let parts = exp_parts(wide_log(Wide(sum.mantissa, -rest)) / Real(params.p));
    return scaled(parts.mantissa, parts.exponent + whole);
}

fn store(output: u32, box: Box, total: Acc) {
    y_set(output, narrow({{ ["root(%s)", "%s", "wide_sqrt(%s)"][order] % "to_wide(total)" }}));
}
