#import lib/integer.wgsl, lib/order.wgsl
const WORD = {{ word_bits }}u;

// The codes are [rows, length, inner]. A row of y is all that one of their rows becomes.
fn locate(row: u32) -> u32 { return row * params.length * params.inner; }

// A word holds parts of the groups that overlap it, each `width` bits wide.
fn fetch(start: u32, column: u32) -> Item {
    let word = column / params.inner;
    // Every `width` words hold WORD whole groups. Counting from there keeps bit positions within u32.
    let bit = word % params.width * WORD;
    var group = word / params.width * WORD + bit / params.width;
    var skipped = bit % params.width;
    var bits = 0u;
    for (var filled = 0u; filled < WORD; group++) {
        let value = group_value(start + column % params.inner, group * params.group_size);
        bits |= bits_from(value, skipped) << filled;
        filled += params.width - skipped;
        skipped = 0u;
    }
    return bits & ALL_BITS;
}

fn group_value(start: u32, first: u32) -> vec2<u32> {
    var value = vec2(0u);
    for (var end = min(first + params.group_size, params.length); end > first; end--) {
        let at = start + (end - 1u) * params.inner;
        if x_bits(at) >= params.radix {
            bad_code_atomic_max(0u, ~at);
        }
        value = add64(full_product(value.x, params.radix), vec2(x_bits(at), value.y * params.radix));
    }
    return value;
}

fn bits_from(value: vec2<u32>, bit: u32) -> u32 {
    return select((value.x >> (bit & 31u)) | ((value.y << 1u) << (~bit & 31u)), value.y >> (bit & 31u), bit >= 32u);
}
