{# The first of the largest elements, compared on bits. Only an empty box has the key 0. #}
#import common/boxes/common.wgsl, lib/order.wgsl
fn empty() -> Acc { return Acc(Bits(), LOWEST_BITS, SKIPPED); }

fn element(at: u32, careful: bool) -> Acc {
    let bits = x_bits(at);
{% if T.is_float %}
    let number = order_key(select(bits, Bits(), same(bits, SIGN_BIT)));  // -0 ties with +0
    return Acc(select(number, ALL_BITS, is_nan(bits)), bits, at);
{% else %}
    return Acc(order_key(bits) + 1u, bits, at);
{% endif %}
}

fn merge(a: Acc, b: Acc, careful: bool) -> Acc {
    let b_wins = below(a.key, b.key);
    return Acc(larger(a.key, b.key), select(a.bits, b.bits, b_wins), select(a.at, b.at, b_wins));
}

fn store(output: u32, box: Box, total: Acc) {
    y_set_bits(output, total.bits);
{% if positions %}
    store_position(output, total.at);
{% endif %}
}
