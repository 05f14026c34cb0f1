#import lib/grid.wgsl
// Groups the updates by slot, step 2: each slot's first update reserves a run of places for them all.
// A workgroup adds up its needs first, so the shared cursor sees one atomic for each workgroup.

const WORKGROUP = {{ workgroup }}u;

var<workgroup> needed: atomic<u32>;
var<workgroup> granted: u32;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let update = flat_thread(thread);
    let ticket = tickets[min(update, params.count - 1u)];
    let reserves = update < params.count && ticket.rank == 0u;
    if thread.local == 0u {
        atomicStore(&needed, 0u);
    }
    workgroupBarrier();
    var offset = 0u;
    if reserves {
        offset = atomicAdd(&needed, counts_get(ticket.slot));
    }
    workgroupBarrier();
    if thread.local == 0u {
        granted = cursor_atomic_add(0u, atomicLoad(&needed));
    }
    workgroupBarrier();
    if reserves {
        starts_set(ticket.slot, granted + offset);
    }
}
