// Four neighbours in one row.
fn load(at: u32, k: u32) -> Part {
    let quad = x_bits4(at);
    let low = merge(lift(quad[0], 4u * k), lift(quad[1], 4u * k + 1u));
    return merge(low, merge(lift(quad[2], 4u * k + 2u), lift(quad[3], 4u * k + 3u)));
}

fn emit_item(ready: Row, at: u32, k: u32) {
    let quad = x_bits4(at);
    y_set_bits4(at, y_Quad(
{% for i in range(4) %}
        emit(ready, quad[{{ i }}], 4u * k + {{ i }}u),
{% endfor %}
    ));
}
