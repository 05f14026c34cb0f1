// {{ op }} with reduction "{{ reduction }}": each element gathers its own updates, so it is written once,
// rounded once, and no thread ever retries. An element without updates keeps its bits.
{% set quad = "4" if width == 4 else "" %}

const WORKGROUP = {{ workgroup }}u;
const RUN = {{ run }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.items {
        return;
    }
    let slot = i / params.width;
    let column = i % params.width;
    let count = counts_get(slot);
    let start = starts_get(slot);
    let old = data_bits{{ quad }}(i);
    if count == 0u {
        y_set_bits{{ quad }}(i, old);
        return;
    }
    var total = lift_item(old);
    if count > RUN {
        // Earlier passes have left at most RUN partial results, `gap` cells apart.
        for (var block = 0u; block * RUN < count; block += params.gap) {
            total = join(total, load_total((start / (RUN / 2u) + block) * params.width + column));
        }
    } else {
        for (var rank = 0u; rank < count; rank++) {
            total = join(total, lift_item(updates_bits{{ quad }}(order_get(start + rank) * params.width + column)));
        }
    }
    store_result(i, total, count + 1u);
}
