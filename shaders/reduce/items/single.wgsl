{# An item is what one load brings. Here it is one element; the files beside this one override that. #}
#import lib/order.wgsl
alias Part = Acc;
fn nothing() -> Part { return empty(); }
fn join(a: Part, b: Part) -> Part { return merge(a, b); }
{% for manner in ("", "_plainly") %}
fn load{{ manner }}(at: u32, k: u32) -> Part { return lift{{ manner }}(x_bits(at), k); }
{% endfor %}
fn lift_item(bits: Bits) -> Part { return lift(bits, 0u); }
fn load_total(row: u32) -> Part { return totals[row]; }
fn store_partial(slot: u32, total: Part) { y[slot] = total; }
fn store_result(slot: u32, total: Part, count: u32) { y_set_bits(slot, finish(total, count)); }
fn prepare_part(total: Part) -> Row { return prepare(total); }
fn emit_item(ready: Row, at: u32, k: u32) { y_set_bits(at, emit(ready, x_bits(at), k)); }
