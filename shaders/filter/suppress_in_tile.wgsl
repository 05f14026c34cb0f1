#import filter/boxes.wgsl, lib/grid.wgsl
// Decides one tile of each row's boxes. Every thread notes which earlier boxes of the tile overlap its own,
// so that the greedy walk, which only one thread can make, is left with bit masks.

const WORKGROUP = {{ workgroup }}u;
const WORDS = WORKGROUP / 32u;

var<workgroup> tile: array<Box, WORKGROUP>;
var<workgroup> running: array<u32, WORKGROUP>;  // NVIDIA misreads an array of bool here
var<workgroup> overlapped_by: array<array<u32, WORDS>, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let row = flat_group(thread);
    let own = thread.local;
    let exists = row < taken_size() && params.start + own < params.length;
    let is_running = exists && is_candidate(row, params.start + own) && taken_get(row) < params.most;
    running[own] = u32(is_running);
    if is_running {
        tile[own] = box_at(row, params.start + own);
    }
    workgroupBarrier();

    overlapped_by[own] = array<u32, WORDS>();
    for (var other = 0u; other < own && is_running; other++) {
        if running[other] == 1u && overlaps(tile[own], tile[other]) {
            overlapped_by[own][other / 32u] |= 1u << (other % 32u);
        }
    }
    storageBarrier();
    workgroupBarrier();

    if own == 0u && exists {
        var count = taken_get(row);
        var kept = array<u32, WORDS>();
        for (var i = 0u; i < min(WORKGROUP, params.length - params.start); i++) {
            var conflicts = 0u;
            for (var word = 0u; word < WORDS; word++) {
                conflicts |= overlapped_by[i][word] & kept[word];
            }
            let is_kept = running[i] & u32(conflicts == 0u) & u32(count < params.most);
            kept[i / 32u] |= is_kept << (i % 32u);
            count += is_kept;
            keep_set(row * params.length + params.start + i, is_kept);
        }
        taken_set(row, count);
    }
}
