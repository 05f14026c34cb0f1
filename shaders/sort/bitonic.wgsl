#import sort/items.wgsl, lib/grid.wgsl
// Sorts runs of `params.span` candidates, a power of two, with a bitonic network in workgroup memory.
// A tile holds several runs if they are short. A thread takes four items through two steps of the network in its
// registers, which halves the barriers and the trips to memory (Peters, Schulz-Hildebrandt and Luttenberger, 2010).

const WORKGROUP = {{ workgroup }}u;
const TILE = 4u * WORKGROUP;

var<workgroup> tile: array<Item, TILE>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let first_run = flat_group(thread) * (TILE / params.span);
    var own = Four();
    for (var i = 0u; i < 4u; i++) {
        let at = 4u * thread.local + i;
        let run = min(first_run + at / params.span, params.rows * params.runs - 1u);
        own[i] = candidate(run / params.runs, run % params.runs * params.span + at % params.span);
    }
    own = two_steps(own);
    let middle = ordered(own[1], own[2]);
    keep(4u * thread.local + vec4(0u, 1u, 2u, 3u), Four(own[0], middle[0], middle[1], own[3]));

    for (var half = 4u; half < params.span; half *= 2u) {
        // Comparing mirror images merges two ascending halves, so no part needs to descend.
        order_fours(thread.local, half, true);
        for (var gap = half / 4u; gap > 0u; gap /= 4u) {
            order_fours(thread.local, max(gap, 2u), false);  // A step that is taken again changes nothing.
        }
    }
    workgroupBarrier();
    for (var i = thread.local; i < TILE; i += WORKGROUP) {
        let run = first_run + i / params.span;
        if run < params.rows * params.runs && i % params.span < params.kept {
            emit(run / params.runs, run % params.runs, i % params.span, tile[slot(i)]);
        }
    }
}

// Swaps items within their fours, so that threads with neighbouring fours use different memory banks.
fn slot(i: u32) -> u32 { return i ^ ((i >> 4u) & 3u); }

alias Four = array<Item, 4>;

fn ordered(a: Item, b: Item) -> array<Item, 2> {
    let swaps = precedes(b, a);
    return array(
        Item(select(a.key, b.key, swaps), select(a.index, b.index, swaps)),
        Item(select(b.key, a.key, swaps), select(b.index, a.index, swaps)),
    );
}

// Orders the items that are two apart, and then the neighbours.
fn two_steps(items: Four) -> Four {
    let even = ordered(items[0], items[2]);
    let odd = ordered(items[1], items[3]);
    let low = ordered(even[0], odd[0]);
    let high = ordered(even[1], odd[1]);
    return Four(low[0], low[1], high[0], high[1]);
}

// Takes the network's step for `gap`, between mirror images if asked, and then that for half the gap.
fn order_fours(local: u32, gap: u32, mirrors: bool) {
    workgroupBarrier();
    let within = local & (gap / 2u - 1u);
    let near = 4u * (local - within) + within + vec2(0u, gap / 2u);
    let far = near ^ vec2(select(gap, 2u * gap - 1u, mirrors));
    let items = Four(tile[slot(near.x)], tile[slot(near.y)], tile[slot(far.x)], tile[slot(far.y)]);
    keep(vec4(near, min(far.x, far.y), max(far.x, far.y)), two_steps(items));
}

fn keep(places: vec4<u32>, items: Four) {
    tile[slot(places.x)] = items[0];
    tile[slot(places.y)] = items[1];
    tile[slot(places.z)] = items[2];
    tile[slot(places.w)] = items[3];
}
