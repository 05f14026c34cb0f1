{# The largest or smallest value. The smallest is the largest of the inverted keys. #}
#import lib/order.wgsl
{% set flip = "" if largest else " ^ ALL_BITS" %}
fn empty() -> Acc { return lift({{ "LOWEST_BITS" if largest else "HIGHEST_BITS" }}, 0u); }
{% if T.is_float %}

// A NaN takes the highest key, so it wins. That key turns back into a NaN.
fn lift(bits: Bits, k: u32) -> Acc { return Acc(select(order_key(bits){{ flip }}, ALL_BITS, is_nan(bits))); }

{% else %}
fn lift(bits: Bits, k: u32) -> Acc { return Acc(order_key(bits){{ flip }}); }
{% endif %}
fn merge(a: Acc, b: Acc) -> Acc { return Acc(larger(a.key, b.key)); }
fn finish(acc: Acc, count: u32) -> Bits { return from_order_key(acc.key{{ flip }}); }
