{# Each fold as it is usually written: float compares, a finite lowest value, built-ins, integers as floats. #}
#import common/boxes/common.wgsl, lib/naive_values.wgsl, lib/wide.wgsl
{% set Number = "f32" if weighted or T.is_float else "Value" %}
struct Acc {
    value: {{ Number }},
    at: u32,
}

{% if fold in ("largest", "largest_weighted") %}
fn empty() -> Acc { return Acc({{ "-3.4e38" if T.is_float else T.limits[0] }}, SKIPPED); }

fn merge(a: Acc, b: Acc, careful: bool) -> Acc {
    if b.value > a.value {
        return b;
    }
    return a;
}
{% else %}
fn empty() -> Acc { return Acc(); }
fn merge(a: Acc, b: Acc, careful: bool) -> Acc { return Acc(a.value + b.value, 0u); }
{% endif %}

fn element(at: u32, careful: bool) -> Acc {
    let value = {{ Number }}(to_value(x_get(at)));
    return Acc({{ "pow(abs(value), f32(params.p))" if fold == "norm" else "value" }}, at);
}

fn weigh(weight: f32, a: Acc, careful: bool) -> Acc { return Acc(weight * a.value, a.at); }

fn store(output: u32, box: Box, total: Acc) {
{% if fold == "norm" %}
    let result = select(pow(total.value, 1.0 / f32(params.p)), 0.0, total.value == 0.0);
{% elif fold == "sum" and mean %}
    let result = total.value / narrow(divisor(box));
{% elif fold == "largest_weighted" %}
    let result = select(total.value, max(total.value, 0.0), has_blanks(box));
{% elif fold == "fixed_point" and not truncates %}
    let result = round(total.value);
{% else %}
    let result = total.value;
{% endif %}
    y_set(output, from_value(Value(result)));
{% if fold == "largest" and positions %}
    store_position(output, total.at);
{% endif %}
}
