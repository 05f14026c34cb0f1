#import filter/box_arithmetic.wgsl, lib/grid.wgsl
// Finds each box's lowest corner, highest corner and area.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= x_size() / 4u {
        return;
    }
    let given = x_get4(i);
{% if centred %}
    let half = vec2(halve(given.z), halve(given.w));
    let low = vec2(subtract(given.x, half.x), subtract(given.y, half.y));
    let high = vec2(add(given.x, half.x), add(given.y, half.y));
{% else %}
    let flipped = each_exceeds(given.xy, given.zw);
    let low = select(given.xy, given.zw, flipped);
    let high = select(given.zw, given.xy, flipped);
{% endif %}
    boxes[i] = Box(low, high, area_between(low, high));
}
