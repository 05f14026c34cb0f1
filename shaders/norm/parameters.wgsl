{# The scale and the bias for x's element i, and for four from there on. k is an index that the kernel has at hand. #}
#import common/registers.wgsl, lib/real.wgsl
{% for name, absent, form in (("scale", "1", scale_form), ("bias", "0", bias_form)) %}
{% set place = "k" if form.by_k else "%s_offset(%s_indices(i))" % (name, name) %}
fn {{ name }}_for(i: u32, k: u32) -> Real { return {{ "%s_get(%s)" % (name, place) if form.given else "Real(%s)" % absent }}; }
fn {{ name }}_for4(i: u32, k: u32) -> Four { return {{ "%s_get4(%s / 4u)" % (name, place) if form.in_vec4s else "Four(%s_for(i, k))" % name }}; }
{% endfor %}
