#import lib/integer.wgsl
// y is [outer, depth, inner], and its rows lie along the last of these that is longer than 1.
struct Row {
    first_index: u32,
    first_class: u32,
}

{% if classes_last %}
fn locate(row: u32) -> Row { return Row(row, 0u); }
fn fetch(row: Row, column: u32) -> Item { return x_bits(u32(class_of(row.first_index) == column)); }
{% else %}
fn locate(row: u32) -> Row { return Row(row / params.depth * params.columns, row % params.depth); }
fn fetch(row: Row, column: u32) -> Item { return x_bits(u32(class_of(row.first_index + column) == row.first_class)); }
{% endif %}

const TOO_LARGE = 0xffffffffu;

// An index outside the classes gives a number that is none of them.
fn class_of(i: u32) -> u32 {
    let bits = indices_bits(i);
{% set top = "bits.y" if I.bits == 64 else "bits" %}
    let negative = {{ "false" if I.kind == "uint" else "%s >= %#xu" % (top, 2 ** ((I.bits - 1) % 32)) }};
{% if I.is_float %}
    let size = whole_part({{ "bits" if I.bits == 64 else "vec2(0u, bits << %du)" % (32 - I.bits) }});
{% elif I.bits == 64 %}
    let words = select(bits, add64(~bits, vec2(1u, 0u)), negative);
    let size = select(words.x, TOO_LARGE, words.y != 0u);
{% else %}
    let size = select(bits, (0u - bits) & {{ I.mask | bits(I) }}, negative);
{% endif %}
    if negative && size != 0u {
        return select(params.depth - size, TOO_LARGE, size > params.most_negative);
    }
    return size;
}
{% if I.is_float %}

const FIELD_BITS = {{ I.bits - 1 - I.fraction_bits }}u;

// The size of a float whose sign is the top bit of `bits`, rounded towards zero.
fn whole_part(bits: vec2<u32>) -> u32 {
    let field = (bits.y << 1u) >> (32u - FIELD_BITS);
    let bias = (1u << (FIELD_BITS - 1u)) - 1u;
    if field > bias + min(bias, 30u) {
        return TOO_LARGE;
    }
    let significand = 0x80000000u | (bits.y << FIELD_BITS) | (bits.x >> (32u - FIELD_BITS));
    return select(significand >> ((31u + bias - field) & 31u), 0u, field < bias);
}
{% endif %}
