#import lib/integer.wgsl
const WORD = {{ word_bits }}u;

// The words are [rows, length, inner]. A row of y is all that one of their rows becomes.
fn locate(row: u32) -> u32 { return row * params.length * params.inner; }

fn fetch(start: u32, column: u32) -> Item {
    let code = column / params.inner;
    var value = group_value(start + column % params.inner, code / params.group_size);
    for (var digit = 0u; digit < code % params.group_size; digit++) {
        value = divided(value).xy;
    }
    return divided(value).z;
}

fn group_value(start: u32, group: u32) -> vec2<u32> {
    // Every WORD groups fill `width` whole words. Counting from there keeps bit positions within u32.
    let bit = group % WORD * params.width;
    var word = group / WORD * params.width + bit / WORD;
    var skipped = bit % WORD;
    var value = vec2(0u);
    for (var filled = 0u; filled < params.width; word++) {
        let taken = min(WORD - skipped, params.width - filled);
        let bits = (x_bits(start + word * params.inner) >> skipped) & (0xffffffffu >> (32u - taken));
        let placed = full_product(bits, 1u << (filled & 31u));
        value |= select(placed, vec2(0u, placed.x), filled >= 32u);
        filled += taken;
        skipped = 0u;
    }
    return value;
}

// The quotient by the radix, and then the remainder. Long division in 16-bit digits never overflows.
fn divided(value: vec2<u32>) -> vec3<u32> {
    if value.y == 0u {
        return vec3(value.x / params.radix, 0u, value.x % params.radix);
    }
    let middle = ((value.y % params.radix) << 16u) | (value.x >> 16u);
    let low = ((middle % params.radix) << 16u) | (value.x & 0xffffu);
    return vec3(((middle / params.radix) << 16u) | (low / params.radix), value.y / params.radix, low % params.radix);
}
