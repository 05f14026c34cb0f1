#import lib/grid.wgsl
// A team of LANES threads scans a chunk of a row, one tile at a time. Each thread folds a run of ITEMS
// neighbours, the team scans those totals, and each thread then rewrites its run. A tile goes through
// workgroup memory, so that neighbouring threads read and write neighbouring addresses.
{% if sink == "totals" %}
// This pass only finds each chunk's total.
{% endif %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const ITEMS = {{ items }}u;
const TEAMS = WORKGROUP / LANES;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let position = find_position(thread);
    var carry = empty();
{% if from_totals %}
    for (var chunk = position.lane; chunk < position.chunk; chunk += LANES) {
        carry = merge(carry, totals[position.row * params.chunks + chunk]);
    }
    carry = scan_team(carry, position).total;
{% endif %}
    for (var tile = 0u; tile < params.tiles; tile++) {
        let start = (position.chunk * params.tiles + tile) * LANES * ITEMS;
        workgroupBarrier();
        for (var i = 0u; i < ITEMS; i++) {
            let k = start + moved_by(position, i);
            // An exclusive scan is the inclusive scan of the row moved on by one.
            let source = k - params.one_later;
            let bits = x_bits(address(position, min(source, params.length - 1u)));
            stage[slot(position, moved_by(position, i))] = select(NEUTRAL, bits, source < params.length);
        }
        workgroupBarrier();
        let run = fold_run(position.local * RUN_GAP);
        let scanned = scan_team(run.total, position);
{% if sink == "elements" %}
        rewrite_run(position.local * RUN_GAP, run, merge(carry, scanned.before));
        workgroupBarrier();
  {% if in_pairs %}
        // A whole word at a time, since writing half of one takes an atomic.
        for (var i = 0u; i < ITEMS / 2u; i++) {
            let place = 2u * moved_by(position, i);
            let at = address(position, start + place);
            let pair = vec2(stage[slot(position, place)], stage[slot(position, place + 1u)]) << (16u * (vec2(at, at + 1u) % 2u));
            if position.has_work && start + place < params.length {
                y_set_word(at / 2u, pair.x | pair.y);
            }
        }
  {% else %}
        for (var i = 0u; i < ITEMS; i++) {
            let k = start + moved_by(position, i);
            if position.has_work && k < params.length {
                y_set_bits(address(position, k), stage[slot(position, moved_by(position, i))]);
            }
        }
  {% endif %}
{% endif %}
        carry = merge(carry, scanned.total);
    }
{% if sink == "totals" %}
    if position.has_work && position.lane == 0u {
        y[position.row * params.chunks + position.chunk] = carry;
    }
{% endif %}
}
