#import lib/grid.wgsl
// Subtracts a quantised tensor's zero points. Each difference fits an int16, and a thread writes four.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let v4 = flat_thread(thread);
    if 4u * v4 >= x_size() {
        return;
    }
{% if has_zero %}
    let i = min(4u * v4 + vec4(0u, 1u, 2u, 3u), vec4(x_size() - 1u));
    let zeros = vec4(zero_of(i.x), zero_of(i.y), zero_of(i.z), zero_of(i.w));
    y_set4(v4, vec4<i32>(x_get4(v4)) - zeros);
{% else %}
    y_set4(v4, vec4<i32>(x_get4(v4)));
{% endif %}
}
{% if has_zero %}

fn zero_of(i: u32) -> i32 { return i32(zero_get_at(zero_indices(i))); }
{% endif %}
