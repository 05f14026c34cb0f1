{# A box of one element, copied bit for bit. If it is left out, the output is zero. #}
#import lib/order.wgsl
fn empty() -> Acc { return Acc(Bits()); }
fn element(at: u32, careful: bool) -> Acc { return Acc(x_bits(at)); }
fn merge(a: Acc, b: Acc, careful: bool) -> Acc { return b; }
fn store(output: u32, box: Box, total: Acc) { y_set_bits(output, total.bits); }
