#import lib/grid.wgsl, lib/order.wgsl
// Moves bits: y is rows of items, `locate` finds what a row is made of, and `fetch` reads one of its items.
{% if v4 %}
// An item is 16 bytes, however many elements that is. A thread loads all of its items before it stores any.

const WORKGROUP = {{ workgroup }}u;
const ITEMS = {{ items }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let first = flat_group(thread) * WORKGROUP * ITEMS + thread.local;
{% for k in range(items) %}
    let item{{ k }} = item_at(min(first + {{ k }}u * WORKGROUP, params.count - 1u));
{% endfor %}
{% for k in range(items) %}
    store(first + {{ k }}u * WORKGROUP, item{{ k }});
{% endfor %}
}

alias Item = y_Vec4;
fn item_at(i: u32) -> Item { return fetch(locate(i / params.columns), i % params.columns); }

fn store(i: u32, item: Item) {
    if i < params.count {
        y_set_bits4(i, item);
    }
}
{% else %}
// A thread stores four neighbours at once, so narrow types need no atomics, and a row is located once for all four.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let v4 = flat_thread(thread);
    if 4u * v4 >= params.count {
        return;
    }
    var number = 4u * v4 / params.columns;
    var column = 4u * v4 % params.columns;
    var row = locate(number);
    if column + 4u <= params.columns {
        y_set_bits4(v4, y_Vec4(fetch(row, column), fetch(row, column + 1u), fetch(row, column + 2u), fetch(row, column + 3u)));
        return;
    }
    let lanes = min(params.count - 4u * v4, 4u);
    var items = y_Vec4();
    if lanes < 4u {
        items = y_bits4(v4); // what lies past the end stays as it is
    }
    for (var lane = 0u; lane < 4u; lane++) {
        if lane < lanes {
            if column == params.columns {
                number++;
                column = 0u;
                row = locate(number);
            }
            items[lane] = fetch(row, column);
            column++;
        }
    }
    y_set_bits4(v4, items);
}

alias Item = Bits;
{% endif %}
