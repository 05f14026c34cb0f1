#import lib/wide.wgsl
{% include "common/boxes/plain_first.wgsl" %}

fn element(at: u32, careful: bool) -> Acc { return lift(x_get(at), careful); }

fn store(output: u32, box: Box, total: Acc) {
{% if mean %}
    y_set(output, narrow(wide_divide(to_wide(total), divisor(box))));
{% else %}
    y_set(output, select(narrow(to_wide(total)), total.value, total.exponent == 0));
{% endif %}
}
