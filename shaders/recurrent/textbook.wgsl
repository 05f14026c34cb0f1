{# Takes the place of the careful arithmetic: plain floats, whose exponent stays 0, and WGSL's built-ins. #}
#import lib/real.wgsl, lib/wide.wgsl
fn widen(x: Real) -> Wide { return Wide(x, 0); }
fn scaled(x: Real, exponent: i32) -> Wide { return Wide(x, 0); }
fn narrow(w: Wide) -> Real { return w.mantissa; }
fn wide_add(a: Wide, b: Wide) -> Wide { return Wide(a.mantissa + b.mantissa, 0); }
fn wide_multiply(a: Wide, b: Wide) -> Wide { return Wide(a.mantissa * b.mantissa, 0); }
fn is_doubtful(a: Acc) -> bool { return false; }
fn is_below_zero(x: Real) -> bool { return x < 0.0; }
fn real_sigmoid(x: Real) -> Real { return 1.0 / (1.0 + exp(-x)); }
fn real_tanh(x: Real) -> Real { return tanh(x); }
fn real_expm1(x: Real) -> Real { return exp(x) - 1.0; }
fn real_softplus(x: Real) -> Real { return log(1.0 + exp(x)); }
