{# Declares `name(own, local)`, which gives every lane of a team the fold of all their values. #}
{# `combine` is an expression in a and b. Call it in uniform control flow, with `reused` if in a loop. #}
{% macro team_fold(name, type, combine, lanes, reused=false) %}
{% if lanes == 1 %}
fn {{ name }}(own: {{ type }}, local: u32) -> {{ type }} { return own; }
{% else %}
{% set leaders = lanes if lanes <= 8 else 8 if lanes <= 64 else 16 %}
var<workgroup> {{ name }}_parts: array<{{ type }}, WORKGROUP>;

fn {{ name }}(own: {{ type }}, local: u32) -> {{ type }} {
    let first = local - local % LANES;
    var a = own;
    {{ name }}_parts[local] = own;
    workgroupBarrier();
{% if lanes > leaders %}
    if local % LANES < {{ leaders }}u {
        for (var k = {{ leaders }}u; k < LANES; k += {{ leaders }}u) {
            let b = {{ name }}_parts[local + k];
            a = {{ combine }};
        }
        {{ name }}_parts[local] = a;
    }
    workgroupBarrier();
{% endif %}
    a = {{ name }}_parts[first];
    for (var k = 1u; k < {{ leaders }}u; k++) {
        let b = {{ name }}_parts[first + k];
        a = {{ combine }};
    }
{% if reused %}
    workgroupBarrier();
{% endif %}
    return a;
}
{% endif %}
{% endmacro %}
