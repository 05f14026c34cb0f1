#import lib/grid.wgsl
// Merges each element's accumulator with the data. An element that nothing changed keeps its bits.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
{% if reduction == "add" %}
    let words = vec3(tally_get(3u * i), tally_get(3u * i + 1u), tally_get(3u * i + 2u));
    let acc = Acc(bitcast<f32>(words.x), bitcast<f32>(words.y), bitcast<f32>(words.z));
{% else %}
    let words = vec3(tally_get(2u * i), tally_get(2u * i + 1u), 0u);
    let acc = Acc(bitcast<f32>(words.x ^ 0x3f800000u), bitcast<i32>(words.y));
{% endif %}
    let old = data_bits(i);
    y_set_bits(i, select(finish(merge(lift(old, 0u), acc), 0u), old, all(words == vec3(0u))));
}
