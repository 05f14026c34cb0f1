#import common/indices.wgsl, lib/grid.wgsl
// Groups the updates by slot, step 3: each update takes its place in its slot's run.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let update = flat_thread(thread);
    if update < params.count && tickets[update].slot != NOWHERE {
        order_set(starts_get(tickets[update].slot) + tickets[update].rank, update);
    }
}
