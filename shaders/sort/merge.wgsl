#import sort/items.wgsl, lib/grid.wgsl
// Merges sorted runs, WAYS at a time. A thread takes one item, and counts by binary searches how many of the other
// runs' items precede it. Neighbouring threads have close items, so their searches read the same memory.

const WORKGROUP = {{ workgroup }}u;
const WAYS = {{ ways }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let slot = flat_thread(thread) / params.source_kept;
    if slot >= params.rows * params.runs * WAYS {
        return;
    }
    let row = slot / WAYS / params.runs;
    let run = slot / WAYS % params.runs;
    let way = slot % WAYS;
    var rank = flat_thread(thread) % params.source_kept;
    // Padding stands for the runs that the last merge lacks.
    let own_run = run_of(row, run * WAYS + way);
    var own = padding();
    if own_run.length > 0u {
        own = source[own_run.first + rank];
    }

    var others = array<Run, WAYS - 1u>();
    var counts = array<u32, WAYS - 1u>();
    for (var i = 0u; i < WAYS - 1u; i++) {
        others[i] = run_of(row, run * WAYS + i + u32(i >= way));
    }
    // With no branch, so that all the searches' loads are on their way at once.
    for (var step = 1u << firstLeadingBit(params.source_kept); step > 0u; step /= 2u) {
        for (var i = 0u; i < WAYS - 1u; i++) {
            let count = min(counts[i] + step, params.source_kept);
            counts[i] = select(counts[i], count, precedes(source[others[i].first + count - 1u], own));
        }
    }
    // Only padding can tie, and then an earlier run's comes first.
    for (var i = 0u; i < WAYS - 1u; i++) {
        rank += select(min(counts[i], others[i].length), params.source_kept, i < way && own.index == padding().index);
    }
    if rank < params.kept {
        emit(row, run, rank, own);
    }
}

struct Run {
    first: u32,
    length: u32,
}

fn run_of(row: u32, run: u32) -> Run {
    let first = (row * params.source_runs + min(run, params.source_runs - 1u)) * params.source_kept;
    return Run(first, select(0u, params.source_kept, run < params.source_runs));
}
