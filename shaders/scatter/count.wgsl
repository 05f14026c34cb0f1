#import common/indices.wgsl, scatter/destination.wgsl, lib/grid.wgsl
// Groups the updates by slot, step 1: an atomic counter gives each update a rank within its slot.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let update = flat_thread(thread);
    if update >= params.count {
        return;
    }
    let slot = destination(update);
    tickets[update] = Ticket(slot, NOWHERE);
    if slot != NOWHERE {
        tickets[update].rank = counts_atomic_add(slot, 1u);
    }
}
