#import common/adding.wgsl, lib/grid.wgsl
// Adds its terms from the first to the last, rounding to float32 each time. A shorter term repeats.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= term0_size() {
        return;
    }
    var total = term0_get(i);
{% for at in range(1, terms) %}
  {% set term = "term%d_get(i %% term%d_size())" % (at, at) %}
    total = {{ "total + " ~ term if naive else "add_next(total, %s)" % term }};
{% endfor %}
{% for at in range(sums) %}
    sum{{ at }}_set(i, total);
{% endfor %}
}
