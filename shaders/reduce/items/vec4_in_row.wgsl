// The elements of this row that come before its first whole vec4.
var<private> lead: u32 = 0u;

{% for manner in ("", "_plainly") %}
// Four neighbours in one row.
fn load{{ manner }}(at: u32, k: u32) -> Part { return lift_vec4{{ manner }}(x_bits4(at), 4u * k{{ " + lead" if ragged }}); }

fn lift_vec4{{ manner }}(v4: x_Vec4, first: u32) -> Acc {
    let low = merge(lift{{ manner }}(v4[0], first), lift{{ manner }}(v4[1], first + 1u));
    return merge(low, merge(lift{{ manner }}(v4[2], first + 2u), lift{{ manner }}(v4[3], first + 3u)));
}

{% endfor %}
// This lane's share of the few elements before and after the row's whole vec4s.
fn loose_ends(start: u32, vec4s: u32, lane: u32) -> Part {
    var total = nothing();
    for (var i = lane; i < params.elements - 4u * vec4s; i += LANES) {
        let k = select(i + 4u * vec4s, i, i < lead);
        let v4 = x_bits4((start + k) / 4u);
        let odd = ((start + k) & 1u) != 0u;
        let bits = select(select(v4[0], v4[1], odd), select(v4[2], v4[3], odd), ((start + k) & 2u) != 0u);
        total = merge(total, lift(bits, k));
    }
    return total;
}

fn emit_item(ready: Row, at: u32, k: u32) {
    let v4 = x_bits4(at);
    y_set_bits4(at, y_Vec4(
{% for i in range(4) %}
        emit(ready, v4[{{ i }}], 4u * k + {{ i }}u),
{% endfor %}
    ));
}
