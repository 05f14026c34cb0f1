#import lib/grid.wgsl
// A slot with more than RUN updates is too much for one thread. Its run is cut into blocks, and each
// pass folds RUN {{ "updates" if first_level else "partial results" }} into one, until at most RUN are left.

const WORKGROUP = {{ workgroup }}u;
const RUN = {{ run }}u;
// A long run has a cell for every RUN / 2 places that it covers: enough for its blocks, and its own.
const CELL = RUN / 2u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let cell = flat_thread(thread) / params.width;
    let column = flat_thread(thread) % params.width;
    // A cell belongs to the run that holds its last place.
    let last_place = cell * CELL + CELL - 1u;
    if cell >= params.cells || last_place >= cursor_get(0u) {
        return;
    }
    let slot = tickets[order_get(last_place)].slot;
    let count = counts_get(slot);
    let block = cell - starts_get(slot) / CELL;
    if count <= RUN * params.gap || block * RUN >= count {
        return;
    }
    var acc = empty();
{% if first_level %}
    var place = starts_get(slot) + block * RUN;
    let end = starts_get(slot) + min(block * RUN + RUN, count);
  {% if batch > 1 %}
    // Several loads are sent off before any is waited for.
    for (; place + {{ batch }}u <= end; place += {{ batch }}u) {
    {% for i in range(batch) %}
        acc = merge(acc, lift(updates_bits(order_get(place + {{ i }}u) * params.width + column), 0u));
    {% endfor %}
    }
  {% endif %}
    for (; place < end; place++) {
        acc = merge(acc, lift(updates_bits(order_get(place) * params.width + column), 0u));
    }
{% else %}
    if block % (RUN * params.gap) != 0u {
        return;
    }
    for (var step = 0u; step < RUN * params.gap && (block + step) * RUN < count; step += params.gap) {
        acc = merge(acc, partials[(cell + step) * params.width + column]);
    }
{% endif %}
    partials[cell * params.width + column] = acc;
}
