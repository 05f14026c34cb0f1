{# Where a thread of scan/tiles.wgsl works, and the scan across its team. #}
#import lib/grid.wgsl, lib/order.wgsl
// The threads of a team are {{ "neighbours, as a row's elements are" if contiguous else "apart, so that neighbours take neighbouring rows" }}.
const LANE_GAP = {{ "1u" if contiguous else "TEAMS" }};

struct Position {
    local: u32,
    lane: u32,
    row: u32,
    chunk: u32,
    // The offset of the element that the scan starts from.
    origin: u32,
    // A surplus team repeats the last one's work without writing, since it must reach the barriers.
    has_work: bool,
}

fn find_position(thread: Thread) -> Position {
    let wanted = flat_group(thread) * TEAMS + thread.local {{ "/ LANES" if contiguous else "% TEAMS" }};
    let team = min(wanted, params.rows * params.chunks - 1u);
    let row = team % params.rows;
    let origin = row / params.inner * params.length * params.inner + row % params.inner + params.first;
    return Position(thread.local, thread.local / LANE_GAP % LANES, row, team / params.rows, origin, team == wanted);
}

// A reverse scan has a negative step, which wraps.
fn address(position: Position, k: u32) -> u32 { return position.origin + k * params.step; }

// The place in the tile of the i-th element that this thread reads and writes.
fn moved_by(position: Position, i: u32) -> u32 { return {{ "i * LANES + position.lane" if contiguous else "position.lane * ITEMS + i" }}; }

// An odd gap between runs spreads them over the memory banks.
const RUN_GAP = ITEMS + 1u;
var<workgroup> stage: array<Bits, WORKGROUP * RUN_GAP>;

fn slot(position: Position, place: u32) -> u32 {
    return (position.local + (place / ITEMS - position.lane) * LANE_GAP) * RUN_GAP + place % ITEMS;
}

struct Scanned {
    before: Acc,
    total: Acc,
}

var<workgroup> parts: array<Acc, WORKGROUP>;

// Each round doubles how far back a lane's part reaches.
fn scan_team(own: Acc, position: Position) -> Scanned {
    var part = own;
    parts[position.local] = part;
    workgroupBarrier();
    for (var reach = 1u; reach < LANES; reach *= 2u) {
        if position.lane >= reach {
            part = merge(parts[position.local - reach * LANE_GAP], part);
        }
        workgroupBarrier();
        parts[position.local] = part;
        workgroupBarrier();
    }
    var before = empty();
    if position.lane > 0u {
        before = parts[position.local - LANE_GAP];
    }
    return Scanned(before, parts[position.local + (LANES - 1u - position.lane) * LANE_GAP]);
}
