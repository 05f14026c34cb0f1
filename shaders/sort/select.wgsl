#import sort/items.wgsl, lib/grid.wgsl
// One workgroup finds a row's first k without sorting it. Each thread holds ITEMS candidates, and the k-th
// of the threads' leaders is a limit that the first k all meet. Little more than k candidates do, and
// never more than k * ITEMS. Each of them is then ranked by counting those before it.

const WORKGROUP = {{ workgroup }}u;
const ITEMS = {{ items }}u;

var<workgroup> leaders: array<Item, WORKGROUP>;
var<workgroup> limit: Item;
var<workgroup> finalists: array<Item, {{ capacity }}>;
var<workgroup> finalist_count: atomic<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let row = min(flat_group(thread), params.rows - 1u);
    var own = array<Item, ITEMS>();
    var leader = padding();
    for (var i = 0u; i < ITEMS; i++) {
        own[i] = candidate(row, i * WORKGROUP + thread.local);
        if precedes(own[i], leader) {
            leader = own[i];
        }
    }
    leaders[thread.local] = leader;
    if thread.local == 0u {
        limit = padding();
        atomicStore(&finalist_count, 0u);
    }
    workgroupBarrier();

    var ahead = 0u;
    for (var other = 0u; other < WORKGROUP; other++) {
        ahead += u32(precedes(leaders[other], leader));
    }
    if ahead == params.k - 1u && precedes(leader, padding()) {
        limit = leader;
    }
    workgroupBarrier();

    let last = limit;
    for (var i = 0u; i < ITEMS; i++) {
        if !precedes(last, own[i]) && own[i].index != padding().index {
            finalists[atomicAdd(&finalist_count, 1u)] = own[i];
        }
    }
    workgroupBarrier();

    let count = atomicLoad(&finalist_count);
    for (var place = thread.local; place < count; place += WORKGROUP) {
        let finalist = finalists[place];
        var rank = 0u;
        for (var other = 0u; other < count; other++) {
            rank += u32(precedes(finalists[other], finalist));
        }
        if rank < params.k && row == flat_group(thread) {
            emit(row, 0u, rank, finalist);
        }
    }
}
