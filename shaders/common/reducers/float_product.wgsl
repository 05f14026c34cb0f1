#import lib/order.wgsl, lib/real.wgsl, lib/wide.wgsl
fn from_wide(w: Wide) -> Acc { return Acc(w.mantissa, w.exponent); }
fn to_wide(acc: Acc) -> Wide { return Wide(acc.mantissa, acc.exponent); }
fn empty() -> Acc { return Acc(1.0, 0); }
fn lift(bits: Bits, k: u32) -> Acc { return from_wide(widen(to_real(bits))); }
fn merge(a: Acc, b: Acc) -> Acc { return from_wide(wide_multiply(to_wide(a), to_wide(b))); }
fn finish(acc: Acc, count: u32) -> Bits { return to_bits(narrow(to_wide(acc))); }
