#import lib/exp_log.wgsl, lib/integer.wgsl, lib/order.wgsl, lib/real.wgsl, lib/wide.wgsl
// The sum of e^x is kept as e^top * sum. The top stays an integer key, so it keeps all its bits.
fn empty() -> Acc { return Acc(); }
fn lift(bits: Bits, k: u32) -> Acc { return Acc(order_key(bits), 1.0); }

fn rebased(acc: Acc, top: Bits) -> f32 {
    let gap = to_words(int_add(top, int_negate(acc.top)));
    let term = exp_parts(-f32(select(200u, gap.x, gap.y == 0u && gap.x < 80u)));
    return acc.sum * term.mantissa * power_of_two(term.exponent);
}

fn merge(a: Acc, b: Acc) -> Acc {
    let top = larger(a.top, b.top);
    return Acc(top, rebased(a, top) + rebased(b, top));
}

// top + ln(sum), rounded towards zero and kept within the type.
fn finish(acc: Acc, count: u32) -> Bits {
    let whole = u32(wide_log(scaled(max(acc.sum, 1.0), 0)));
    let rounded_down = int_add(acc.top, from_words(vec2(whole, 0u)));
    let round_up = count > 1u && int_is_negative(from_order_key(rounded_down));
    let key = int_add(rounded_down, select(Bits(), ONE_BITS, round_up));
    return select(from_order_key(key), HIGHEST_BITS, below(key, acc.top));
}
