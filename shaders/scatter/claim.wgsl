#import common/indices.wgsl, scatter/destination.wgsl, lib/grid.wgsl
// Each update claims its slot through an atomic output. The last one wins, as on the CPU.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let update = flat_thread(thread);
    if update < params.count {
        let slot = destination(update);
        if slot != NOWHERE {
            claims_atomic_max(slot, update + 1u);
        }
    }
}
