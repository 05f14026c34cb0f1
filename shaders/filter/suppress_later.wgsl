#import filter/boxes.wgsl, lib/grid.wgsl
// Drops each later box that overlaps one of those kept from the tile that was just decided.

const WORKGROUP = {{ workgroup }}u;

var<workgroup> tile: array<Box, WORKGROUP>;
var<workgroup> tile_count: atomic<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let later_tiles = (params.length - params.start - 1u) / WORKGROUP;
    let row = flat_group(thread) / later_tiles;
    let place = params.start + (1u + flat_group(thread) % later_tiles) * WORKGROUP + thread.local;
    let has_room = row < taken_size() && taken_get(row) < params.most;
    if thread.local == 0u {
        atomicStore(&tile_count, 0u);
    }
    workgroupBarrier();
    if has_room && keep_get(row * params.length + params.start + thread.local) == 1u {
        tile[atomicAdd(&tile_count, 1u)] = box_at(row, params.start + thread.local);
    }
    workgroupBarrier();
    if row >= taken_size() || place >= params.length {
        return;
    }
    var survives = has_room && is_candidate(row, place);
    if survives {
        let own = box_at(row, place);
        let count = atomicLoad(&tile_count);
        for (var other = 0u; other < count && survives; other++) {
            survives = !overlaps(own, tile[other]);
        }
    }
    keep_set(row * params.length + place, u32(survives));
}
