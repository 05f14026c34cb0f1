#import lib/order.wgsl
// Equal values get equal keys: both zeros are one value, and so are all NaNs, above +inf.
fn value_key(bits: Bits) -> Bits {
{% if T.is_float %}
    return select(order_key(select(bits, Bits(), same(bits, SIGN_BIT))), ALL_BITS, is_nan(bits));
{% else %}
    return order_key(bits);
{% endif %}
}

// The lowest key comes first.
fn sort_key(bits: Bits) -> Bits { return value_key(bits) ^ Bits(params.flip); }
