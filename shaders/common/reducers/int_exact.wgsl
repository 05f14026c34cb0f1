{# Integer results that fit their type although the sum behind them may not. #}
#import lib/exp_log.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl, lib/wide.wgsl
fn empty() -> Acc { return Acc(); }
{% if result == "root" %}
fn lift(bits: Bits, k: u32) -> Acc { return Acc(square64(to_words(int_abs(bits)))); }

// A sum that outgrows 128 bits stays at the top: its root would not fit the type anyway.
fn merge(a: Acc, b: Acc) -> Acc {
    let sum = add128(a.total, b.total);
    return Acc(select(sum, ~Int128(), below128(sum, a.total)));
}

fn finish(acc: Acc, count: u32) -> Bits {
    let root = root128(acc.total);
    return select(HIGHEST_BITS, from_words(root), below64(root, to_words(HIGHEST_BITS)));
}
{% else %}
fn lift(bits: Bits, k: u32) -> Acc { return Acc(to_int128(bits)); }
fn merge(a: Acc, b: Acc) -> Acc { return Acc(add128(a.total, b.total)); }

  {% if result == "log" %}
// A sum with no logarithm gives the type's lowest value.
fn finish(acc: Acc, count: u32) -> Bits {
    let sum = dot(vec3<f32>(acc.total.xyz), vec3(1.0, 0x1p32f, 0x1p64f));
    let whole = u32(wide_log(scaled(max(sum, 1.0), 0)));
    return select(from_words(vec2(whole, 0u)), LOWEST_BITS, is_negative128(acc.total) || sum == 0.0);
}
  {% else %}
// The mean, rounded {{ "down" if result == "floor_mean" else "towards zero" }}.
fn finish(acc: Acc, count: u32) -> Bits {
    let divisor = max(count, 1u);
    if !is_negative128(acc.total) {
        return from_words(divide128(acc.total, divisor));
    }
    let size = {{ "add128(negate128(acc.total), Int128(divisor - 1u, 0u, 0u, 0u))" if result == "floor_mean" else "negate128(acc.total)" }};
    return int_negate(from_words(divide128(size, divisor)));
}
  {% endif %}
{% endif %}
