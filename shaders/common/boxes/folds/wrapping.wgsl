{# Integer sums modulo 2^bits. Booleans are or-ed. #}
#import lib/integer.wgsl, lib/order.wgsl
fn empty() -> Acc { return Acc(Bits()); }
fn element(at: u32, careful: bool) -> Acc { return Acc(x_bits(at)); }
fn merge(a: Acc, b: Acc, careful: bool) -> Acc { return Acc({{ "a.bits | b.bits" if T.kind == "bool" else "int_add(a.bits, b.bits)" }}); }
fn store(output: u32, box: Box, total: Acc) { y_set_bits(output, total.bits); }
