{% macro four(expression, type="array") %}{{ type }}({% for i in "0123" %}{{ expression | replace("#", i) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}
// One element from each of four neighbouring rows.
alias Part = array<Acc, 4>;
fn nothing() -> Part { return {{ four("empty()") }}; }

fn join(a: Part, b: Part) -> Part {
    return {{ four("merge(a[#], b[#])") }};
}

{% for manner in ("", "_plainly") %}
fn load{{ manner }}(at: u32, k: u32) -> Part {
    let v4 = x_bits4(at);
    return {{ four("lift%s(v4[#], k)" % manner) }};
}

{% endfor %}
fn lift_item(v4: y_Vec4) -> Part {
    return {{ four("lift(v4[#], 0u)") }};
}

fn load_total(row: u32) -> Part {
    return {{ four("totals[4u * row + #u]") }};
}

fn store_partial(slot: u32, total: Part) {
{% for i in range(4) %}
    y[4u * slot + {{ i }}u] = total[{{ i }}];
{% endfor %}
}

fn store_result(slot: u32, total: Part, count: u32) {
    y_set_bits4(slot, {{ four("finish(total[#], count)", "y_Vec4") }});
}

fn prepare_part(total: Part) -> array<Row, 4> {
    return {{ four("prepare(total[#])", "array<Row, 4>") }};
}

fn emit_item(ready: array<Row, 4>, at: u32, k: u32) {
    let v4 = x_bits4(at);
    y_set_bits4(at, {{ four("emit(ready[#], v4[#], k)", "y_Vec4") }});
}
