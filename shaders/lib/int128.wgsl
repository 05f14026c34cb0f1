#import lib/integer.wgsl, lib/order.wgsl
// 128 bits, low word first: room for a sum of 64-bit values that must not wrap.
alias Int128 = vec4<u32>;

fn to_int128(bits: Bits) -> Int128 {
    let magnitude = Int128(to_words(int_abs(bits)), 0u, 0u);
    return select(magnitude, negate128(magnitude), int_is_negative(bits));
}

fn below64(a: vec2<u32>, b: vec2<u32>) -> bool { return a.y < b.y || (a.y == b.y && a.x < b.x); }
fn below128(a: Int128, b: Int128) -> bool { return below64(a.zw, b.zw) || (all(a.zw == b.zw) && below64(a.xy, b.xy)); }
fn is_negative128(a: Int128) -> bool { return a.w >= 0x80000000u; }
fn negate128(a: Int128) -> Int128 { return add128(~a, Int128(1u, 0u, 0u, 0u)); }

fn add128(a: Int128, b: Int128) -> Int128 {
    let low = add64(a.xy, b.xy);
    return Int128(low, add64(add64(a.zw, b.zw), vec2(u32(below64(low, a.xy)), 0u)));
}

fn square64(a: vec2<u32>) -> Int128 {
    let mixed = Int128(0u, full_product(a.x, a.y), 0u);
    return add128(Int128(full_product(a.x, a.x), full_product(a.y, a.y)), add128(mixed, mixed));
}

// Long division. The quotient must fit 64 bits, and the divisor 31 bits or equal 2^31.
fn divide128(a: Int128, divisor: u32) -> vec2<u32> {
    var remainder = a.z;
    var digits = a.xy;
    for (var bit = 0u; bit < 64u; bit++) {
        remainder = (remainder << 1u) | (digits.y >> 31u);
        let fits = remainder >= divisor;
        remainder -= select(0u, divisor, fits);
        digits = vec2((digits.x << 1u) | u32(fits), (digits.y << 1u) | (digits.x >> 31u));
    }
    return digits;
}

// The square root rounded down, a bit at a time.
fn root128(a: Int128) -> vec2<u32> {
    var root = vec2(0u);
    for (var bit = 64u; bit > 0u; bit--) {
        let one = 1u << ((bit - 1u) % 32u);
        let trial = root | select(vec2(one, 0u), vec2(0u, one), bit > 32u);
        root = select(trial, root, below128(a, square64(trial)));
    }
    return root;
}
