{# The arithmetic of the recurrence, and access to its state. #}
#import lib/functions.wgsl, lib/wide.wgsl
{% if naive %}
alias Number = f32;
fn number(x: f32) -> Number { return x; }
fn stored(x: Number) -> f32 { return x; }
fn add(a: Number, b: Number) -> Number { return a + b; }
fn multiply(a: Number, b: Number) -> Number { return a * b; }
fn gate(decay: f32) -> Number { return exp(decay); }
fn held(i: u32) -> Number { return state_get(i); }
fn keep(i: u32, x: Number) { state_set(i, x); }
{% else %}
alias Number = Wide;
fn number(x: f32) -> Number { return widen(x); }
fn stored(x: Number) -> f32 { return narrow(x); }
fn add(a: Number, b: Number) -> Number { return wide_add(a, b); }
fn multiply(a: Number, b: Number) -> Number { return wide_multiply(a, b); }
fn gate(decay: f32) -> Number { return widen(real_exp(decay)); }
fn held(i: u32) -> Number { return Wide(state[i].mantissa, state[i].exponent); }
fn keep(i: u32, x: Number) { state[i] = StoredWide(x.mantissa, x.exponent); }
{% endif %}
