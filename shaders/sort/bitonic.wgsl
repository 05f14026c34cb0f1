#import sort/items.wgsl, lib/grid.wgsl
// Sorts runs of `params.span` candidates, a power of two, with a bitonic network in workgroup memory.
// A tile holds several runs if they are short.

const WORKGROUP = {{ workgroup }}u;
const TILE = {{ tile }}u;

var<workgroup> tile: array<Item, TILE>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let first_run = flat_group(thread) * (TILE / params.span);
    for (var i = thread.local; i < TILE; i += WORKGROUP) {
        let run = min(first_run + i / params.span, params.rows * params.runs - 1u);
        tile[i] = candidate(run / params.runs, run % params.runs * params.span + i % params.span);
    }
    for (var half = 1u; half < params.span; half *= 2u) {
        // Comparing mirror images merges two ascending halves, so no part needs to descend.
        order_pairs(thread.local, half, 2u * half - 1u);
        for (var gap = half / 2u; gap > 0u; gap /= 2u) {
            order_pairs(thread.local, gap, gap);
        }
    }
    workgroupBarrier();
    for (var i = thread.local; i < TILE; i += WORKGROUP) {
        let run = first_run + i / params.span;
        if run < params.rows * params.runs && i % params.span < params.kept {
            emit(run / params.runs, run % params.runs, i % params.span, tile[i]);
        }
    }
}

// Orders each item whose place lacks the bit `gap` with the one whose place differs in the bits of `partner`.
fn order_pairs(local: u32, gap: u32, partner: u32) {
    workgroupBarrier();
    for (var iteration = 0u; iteration < TILE / 2u / WORKGROUP; iteration++) {
        let pair = iteration * WORKGROUP + local;
        let low = 2u * pair - (pair & (gap - 1u));
        let a = tile[low];
        let b = tile[low ^ partner];
        if precedes(b, a) {
            tile[low] = b;
            tile[low ^ partner] = a;
        }
    }
}
