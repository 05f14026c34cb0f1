#import sort/items.wgsl, lib/grid.wgsl
// Merges sorted runs in pairs. A thread makes ITEMS neighbouring results: a binary search finds how many
// of the results before them come from each run, and it merges on from there.

const WORKGROUP = {{ workgroup }}u;
const ITEMS = {{ items }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let threads_per_run = (params.kept + ITEMS - 1u) / ITEMS;
    let merged = flat_thread(thread) / threads_per_run;
    if merged >= params.rows * params.runs {
        return;
    }
    let row = merged / params.runs;
    let run = merged % params.runs;
    let first = flat_thread(thread) % threads_per_run * ITEMS;

    var from_left = 0u;
    var most = first;
    while from_left < most {
        let middle = (from_left + most) / 2u;
        if precedes(item_of(row, 2u * run, middle), item_of(row, 2u * run + 1u, first - 1u - middle)) {
            from_left = middle + 1u;
        } else {
            most = middle;
        }
    }
    var left = item_of(row, 2u * run, from_left);
    var right = item_of(row, 2u * run + 1u, first - from_left);
    for (var rank = first; rank < min(first + ITEMS, params.kept); rank++) {
        if precedes(left, right) {
            emit(row, run, rank, left);
            from_left++;
            left = item_of(row, 2u * run, from_left);
        } else {
            emit(row, run, rank, right);
            right = item_of(row, 2u * run + 1u, rank + 1u - from_left);
        }
    }
}

// Padding follows each run, and stands for the missing partner of an odd one.
fn item_of(row: u32, run: u32, rank: u32) -> Item {
    if run < params.source_runs && rank < params.source_kept {
        return source[(row * params.source_runs + run) * params.source_kept + rank];
    }
    return padding();
}
