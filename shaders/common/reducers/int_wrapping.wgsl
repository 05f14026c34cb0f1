{# Integer sums and products, modulo 2^bits. #}
#import lib/integer.wgsl, lib/order.wgsl
fn empty() -> Acc { return Acc({{ "ONE_BITS" if product else "Bits()" }}); }
fn lift(bits: Bits, k: u32) -> Acc { return Acc({{ {"value": "bits", "abs": "int_abs(bits)", "square": "int_multiply(bits, bits)"}[term] }}); }
fn merge(a: Acc, b: Acc) -> Acc { return Acc({{ "int_multiply" if product else "int_add" }}(a.total, b.total)); }
fn finish(acc: Acc, count: u32) -> Bits { return acc.total & ALL_BITS; }
