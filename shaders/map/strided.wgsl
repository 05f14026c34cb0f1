#import lib/grid.wgsl
// One thread for each output element. An input that is broadcast has a stride of 0 along those axes.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
{% for name, _, access in inputs %}
    let {{ name }} = {{ name }}_bits({{ {"whole": "i", "scalar": "0u"}.get(access, name ~ "_offset(y_indices(i))") }});
{% endfor %}
    y_set_bits(i, apply({{ inputs | map("first") | join(", ") }}));
}

{% include "map/apply.wgsl" %}
