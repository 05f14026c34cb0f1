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
    let seat = take_seat(thread);
    var carry = empty();
{% if from_totals %}
    for (var chunk = seat.lane; chunk < seat.chunk; chunk += LANES) {
        carry = merge(carry, totals[seat.row * params.chunks + chunk]);
    }
    carry = scan_team(carry, seat).total;
{% endif %}
    for (var tile = 0u; tile < params.tiles; tile++) {
        let start = (seat.chunk * params.tiles + tile) * LANES * ITEMS;
        workgroupBarrier();
        for (var i = 0u; i < ITEMS; i++) {
            let k = start + moved_by(seat, i);
            // An exclusive scan is the inclusive scan of the row moved on by one.
            let source = k - params.one_later;
            let bits = x_bits(address(seat, min(source, params.length - 1u)));
            stage[slot(seat, moved_by(seat, i))] = select(NEUTRAL, bits, source < params.length);
        }
        workgroupBarrier();
        let run = fold_run(seat.local * RUN_GAP);
        let scanned = scan_team(run.total, seat);
{% if sink == "elements" %}
        rewrite_run(seat.local * RUN_GAP, run, merge(carry, scanned.before));
        workgroupBarrier();
  {% if in_pairs %}
        // A whole word at a time, since writing half of one takes an atomic.
        for (var i = 0u; i < ITEMS / 2u; i++) {
            let place = 2u * moved_by(seat, i);
            let at = address(seat, start + place);
            let pair = vec2(stage[slot(seat, place)], stage[slot(seat, place + 1u)]) << (16u * (vec2(at, at + 1u) % 2u));
            if seat.has_work && start + place < params.length {
                y_set_word(at / 2u, pair.x | pair.y);
            }
        }
  {% else %}
        for (var i = 0u; i < ITEMS; i++) {
            let k = start + moved_by(seat, i);
            if seat.has_work && k < params.length {
                y_set_bits(address(seat, k), stage[slot(seat, moved_by(seat, i))]);
            }
        }
  {% endif %}
{% endif %}
        carry = merge(carry, scanned.total);
    }
{% if sink == "totals" %}
    if seat.has_work && seat.lane == 0u {
        y[seat.row * params.chunks + seat.chunk] = carry;
    }
{% endif %}
}
