{# ONNX's recurrent activations, under one signature. Each passes a NaN on. #}
#import lib/functions.wgsl, lib/real.wgsl, lib/wide.wgsl
fn product(a: Real, b: Real) -> Wide { return wide_multiply(widen(a), widen(b)); }
fn times(a: Real, b: Real) -> Real { return narrow(product(a, b)); }
fn is_below_zero(x: Real) -> bool { return sign_of(x) != 0u && !is_zero(x) && !real_is_nan(x); }
fn is_less(a: Real, b: Real) -> bool { return is_below_zero(wide_add(widen(a), widen(-b)).mantissa); }

fn clipped(x: Real) -> Real {
    if params.clips == 0u {
        return x;
    }
    return select(x, flip_sign(Real(params.clip), sign_of(x)), is_less(Real(params.clip), size_of(x)));
}

fn sigmoid(x: Real, alpha: Real, beta: Real) -> Real { return real_sigmoid(x); }
fn plain_tanh(x: Real, alpha: Real, beta: Real) -> Real { return real_tanh(x); }
fn scaled_tanh(x: Real, alpha: Real, beta: Real) -> Real { return times(alpha, real_tanh(times(beta, x))); }
fn softplus(x: Real, alpha: Real, beta: Real) -> Real { return real_softplus(x); }
fn relu(x: Real, alpha: Real, beta: Real) -> Real { return select(x, Real(), is_below_zero(x)); }
fn leaky_relu(x: Real, alpha: Real, beta: Real) -> Real { return select(x, times(alpha, x), is_below_zero(x)); }
fn elu(x: Real, alpha: Real, beta: Real) -> Real { return select(x, times(alpha, real_expm1(x)), is_below_zero(x)); }
fn thresholded_relu(x: Real, alpha: Real, beta: Real) -> Real { return select(x, Real(), is_less(x, alpha)); }
fn affine(x: Real, alpha: Real, beta: Real) -> Real { return narrow(wide_add(product(alpha, x), widen(beta))); }

fn hard_sigmoid(x: Real, alpha: Real, beta: Real) -> Real {
    let line = affine(x, alpha, beta);
    return unless_nan(line, size_at_most(relu(line, alpha, beta), 1.0));
}

// An infinity gives the limit, since it may be a finite sum that has left the range.
fn softsign(x: Real, alpha: Real, beta: Real) -> Real {
    let size = size_at_most(x, 0x1p60);
    return odd_result(x, size / (1.0 + size));
}
