// The elements of this row that come before its first whole quad.
var<private> lead: u32 = 0u;

{% for manner in ("", "_plainly") %}
// Four neighbours in one row.
fn load{{ manner }}(at: u32, k: u32) -> Part { return lift_quad{{ manner }}(x_bits4(at), 4u * k{{ " + lead" if ragged }}); }

fn lift_quad{{ manner }}(quad: x_Quad, first: u32) -> Acc {
    let low = merge(lift{{ manner }}(quad[0], first), lift{{ manner }}(quad[1], first + 1u));
    return merge(low, merge(lift{{ manner }}(quad[2], first + 2u), lift{{ manner }}(quad[3], first + 3u)));
}

{% endfor %}
// This lane's share of the few elements before and after the row's whole quads.
fn loose_ends(start: u32, quads: u32, lane: u32) -> Part {
    var total = nothing();
    for (var i = lane; i < params.elements - 4u * quads; i += LANES) {
        let k = select(i + 4u * quads, i, i < lead);
        let quad = x_bits4((start + k) / 4u);
        let odd = ((start + k) & 1u) != 0u;
        let bits = select(select(quad[0], quad[1], odd), select(quad[2], quad[3], odd), ((start + k) & 2u) != 0u);
        total = merge(total, lift(bits, k));
    }
    return total;
}

fn emit_item(ready: Row, at: u32, k: u32) {
    let quad = x_bits4(at);
    y_set_bits4(at, y_Quad(
{% for i in range(4) %}
        emit(ready, quad[{{ i }}], 4u * k + {{ i }}u),
{% endfor %}
    ));
}
