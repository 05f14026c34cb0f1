#import sort/keys.wgsl, lib/grid.wgsl, lib/order.wgsl
// The lowest key in each block of neighbours along a row. A row's first k elements all lie in the k blocks
// whose keys come first, so no other block needs to be read again. LANES threads share a block.

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const LOADS = {{ loads }}u;

var<workgroup> lowest: array<Bits, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let at = flat_thread(thread) / LANES;
    let place = keys_indices(min(at, keys_size() - 1u));
    let row_start = place[0] * params.loads_in_row * keys_shape(2u) + place[2];
    var best = ~Bits();
    for (var i = 0u; i < LOADS; i++) {
        // Reading a row's last element again changes nothing.
        let k = min((place[1] * LOADS + i) * LANES + thread.local % LANES, params.loads_in_row - 1u);
{% if width == 4 %}
        let v4 = x_bits4(row_start + k);
        best = lower(best, lower(lower(sort_key(v4[0]), sort_key(v4[1])), lower(sort_key(v4[2]), sort_key(v4[3]))));
{% else %}
        best = lower(best, sort_key(x_bits(row_start + k * keys_shape(2u))));
{% endif %}
    }
    lowest[thread.local] = best;
    workgroupBarrier();
    if thread.local % LANES == 0u && at < keys_size() {
        for (var lane = 1u; lane < LANES; lane++) {
            best = lower(best, lowest[thread.local + lane]);
        }
        keys_set_bits(at, best);
    }
}

fn lower(a: Bits, b: Bits) -> Bits { return select(a, b, below(b, a)); }
