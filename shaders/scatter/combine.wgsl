#import lib/grid.wgsl
// {{ op }} with reduction "{{ reduction }}": each element gathers its own updates, so it is written once,
// rounded once, and no thread ever retries. An element without updates keeps its bits.
{% set v4 = "4" if width == 4 else "" %}
{% set each = range(share) %}

const WORKGROUP = {{ workgroup }}u;
const RUN = {{ run }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // `params.lanes` threads share a slot.
    let slot = flat_thread(thread) / params.lanes;
    let lane = flat_thread(thread) % params.lanes;
    if slot >= counts_size() {
        return;
    }
    let count = counts_get(slot);
    let start = starts_get(slot);
{% for i in each %}
    let column{{ i }} = {{ "min(lane + %du * params.lanes, params.width - 1u)" % i if i else "lane" }};
    let old{{ i }} = data_bits{{ v4 }}(slot * params.width + column{{ i }});
{% endfor %}
    if count == 0u {
{% for i in each %}
        if lane + {{ i }}u * params.lanes < params.width { y_set_bits{{ v4 }}(slot * params.width + column{{ i }}, old{{ i }}); }
{% endfor %}
        return;
    }
{% for i in each %}
    var total{{ i }} = lift_item(old{{ i }});
{% endfor %}
    if count > RUN {
        // Earlier passes have left at most RUN partial results, `gap` cells apart.
        for (var block = 0u; block * RUN < count; block += params.gap) {
{% for i in each %}
            total{{ i }} = join(total{{ i }}, load_total((start / (RUN / 2u) + block) * params.width + column{{ i }}));
{% endfor %}
        }
    } else {
        for (var rank = 0u; rank < count; rank++) {
            let update = order_get(start + rank) * params.width;
{% for i in each %}
            total{{ i }} = join(total{{ i }}, lift_item(updates_bits{{ v4 }}(update + column{{ i }})));
{% endfor %}
        }
    }
{% for i in each %}
    if lane + {{ i }}u * params.lanes < params.width { store_result(slot * params.width + column{{ i }}, total{{ i }}, count + 1u); }
{% endfor %}
}
