{# Logits with an unbounded exponent. The kernel defines `product_of(query, key)`, which is Q·K. #}
#import attention/masks.wgsl, lib/functions.wgsl, lib/real.wgsl, lib/wide.wgsl
fn scale() -> Real { return real_from(params.scale.x, params.scale.y); }

struct Logit {
    score: Wide,
    capped: Wide,
    biased: Wide,
    is_open: bool,  // the masks allow this key
}

fn logit_of(query: Query, key: u32) -> Logit {
    let score = wide_multiply(product_of(query, key), widen(scale()));
{% if caps %}
    let cap = widen(real_from(params.softcap.x, params.softcap.y));
    let ratio = wide_divide(score, cap);
    var capped = score;
    if ratio.exponent > -30 {
        capped = wide_multiply(widen(real_tanh(narrow(ratio))), cap);
    }
{% else %}
    let capped = score;
{% endif %}
    let bias = bias_of(query, key);
    return Logit(score, capped, wide_add(capped, widen(bias)), !is_minus_infinity(bias));
}

struct RowMax {
    logit: Wide,
    is_open: u32,
}

// A NaN wins.
fn higher(a: RowMax, b: RowMax) -> RowMax {
    let gap = wide_add(a.logit, Wide(-b.logit.mantissa, b.logit.exponent)).mantissa;
    if real_is_nan(b.logit.mantissa) || (sign_of(gap) != 0u && !real_is_nan(gap)) {
        return RowMax(b.logit, a.is_open | b.is_open);
    }
    return RowMax(a.logit, a.is_open | b.is_open);
}
