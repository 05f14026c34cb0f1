{# Declares `name(own, local)`, which gives every lane of a team the fold of all their values. #}
{# `combine` is an expression in a and b. Call it in uniform control flow, with `reused` if in a loop. #}
{# With `shuffles` the type must be a 32-bit scalar or vector, and the kernel must start with `team_main`. #}
{% macro team_fold(name, type, combine, lanes, shuffles=false, reused=false) %}
{% if lanes == 1 %}
fn {{ name }}(own: {{ type }}, local: u32) -> {{ type }} { return own; }
{% elif shuffles %}
var<workgroup> {{ name }}_parts: array<{{ type }}, WORKGROUP / NARROWEST_SUBGROUP>;

// Lanes swap registers within their subgroup. Only a team that is wider than that needs workgroup memory.
fn {{ name }}(own: {{ type }}, local: u32) -> {{ type }} {
    var a = own;
    var b = own;
{% for mask in (1, 2, 4, 8, 16, 32, 64) if mask < lanes %}
    b = subgroupShuffleXor(a, {{ mask }}u);
    a = select(a, {{ combine }}, {{ mask }}u < subgroup_width);
{% endfor %}
    if LANES > subgroup_width && local % subgroup_width == 0u {
        {{ name }}_parts[local / subgroup_width] = a;
    }
    workgroupBarrier();
    if LANES > subgroup_width {
        let first = (local - local % LANES) / subgroup_width;
        a = {{ name }}_parts[first];
        for (var k = 1u; k < LANES / subgroup_width; k++) {
            b = {{ name }}_parts[first + k];
            a = {{ combine }};
        }
    }
    return a;
}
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

{% macro team_main(shuffles) %}
@compute @workgroup_size(WORKGROUP)
{% if shuffles %}
fn main(launched: Thread, subgroup: Subgroup, @builtin(subgroup_size) width: u32) {
    let thread = numbered_by_subgroup(launched, subgroup, width);
{%- else %}
fn main(thread: Thread) {
{%- endif %}
{% endmacro %}
