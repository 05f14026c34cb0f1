// ScatterND of float32: y is data, with the slices that `indices` names replaced by updates, or added to.
// Launch `prepare` with a thread for each element of y or each update, whichever are more. Then launch `scatter`
// with one for each element of updates. They are two dispatches because no barrier orders two workgroups.
//
// Not handled: reductions but none and add, indices into more than four axes, and sums that overflow.
// A driver may flush subnormals in a sum. Adds to one place come in any order, so the last digits may vary.

// An update is a slice of `width` elements. Its index is `depth` numbers, into axes of these `sizes`.
struct Params { sizes: vec4<u32>, depth: u32, width: u32, data_count: u32, update_count: u32, adds: u32 }

@group(0) @binding(0) var<storage, read> data: array<u32>;  // floats as bits, since WGSL's atomics are integers
@group(0) @binding(1) var<storage, read> indices: array<vec2<i32>>;  // int64, low word first
@group(0) @binding(2) var<storage, read> updates: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> last_update: array<atomic<u32>>;  // for each slice of y; starts at 0
@group(0) @binding(5) var<storage, read_write> bad_index: atomic<u32>;  // starts at 0, and stays so if all is well
@group(0) @binding(6) var<uniform> params: Params;

const WORKGROUP = 256u;

// The slice of y that an update goes to, or -1 if its index is out of range.
fn slice_of(update: u32) -> i32 {
    var slice = 0;
    for (var axis = 0u; axis < params.depth; axis++) {
        let place = update * params.depth + axis;
        let index = indices[place].x;
        let size = i32(params.sizes[axis]);
        if indices[place].y != (index >> 31u) || index < -size || index >= size {
            atomicMax(&bad_index, ~place);  // inverted, so that the first bad place is the highest
            return -1;
        }
        slice = slice * size + select(index, index + size, index < 0);
    }
    return slice;
}

@compute @workgroup_size(WORKGROUP)
fn prepare(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let i = id.y * groups.x * WORKGROUP + id.x;  // one dimension holds only 65,535 workgroups
    if i < params.data_count { atomicStore(&y[i], data[i]); }
    if i >= params.update_count { return; }
    let slice = slice_of(i);
    if slice >= 0 { atomicMax(&last_update[slice], i); }
}

@compute @workgroup_size(WORKGROUP)
fn scatter(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let i = id.y * groups.x * WORKGROUP + id.x;
    if i >= params.update_count * params.width { return; }
    let update = i / params.width;
    let slice = slice_of(update);
    if slice < 0 { return; }
    let at = u32(slice) * params.width + i % params.width;

    if params.adds == 0u {
        // Of several updates to one slice, only the last is written.
        if atomicLoad(&last_update[slice]) == update { atomicStore(&y[at], updates[i]); }
        return;
    }
    // The sum is stored only if y[at] is still what was seen. If another thread came between, it tries again.
    var seen = atomicLoad(&y[at]);
    loop {
        let sum = bitcast<f32>(seen) + bitcast<f32>(updates[i]);
        let result = atomicCompareExchangeWeak(&y[at], seen, bitcast<u32>(sum));
        if result.exchanged { break; }
        seen = result.old_value;
    }
}
