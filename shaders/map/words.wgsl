{# Unsigned 64-bit integers as two words, low first. #}
#import lib/int128.wgsl
alias Words = vec2<u32>;
const ONE64 = Words(1u, 0u);
fn is_zero64(a: Words) -> bool { return (a.x | a.y) == 0u; }
fn subtract64(a: Words, b: Words) -> Words { return Words(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn negate64_if(a: Words, negate: bool) -> Words { return select(a, subtract64(Words(), a), negate); }
fn leading_zeros64(a: Words) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }

// Unlike WGSL's shifts, these two take any count.
fn shift_left64(a: Words, count: u32) -> Words {
    let n = count & 31u;
    let near = Words(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
    return select(select(near, Words(0u, near.x), count >= 32u), Words(), count >= 64u);
}

fn shift_right64(a: Words, count: u32) -> Words {
    let n = count & 31u;
    let near = Words((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
    return select(select(near, Words(near.y, 0u), count >= 32u), Words(), count >= 64u);
}

// The lowest bit is set if any that fell off was, which is all that rounding needs to know of them.
fn shift_right_sticky(a: Words, count: u32) -> Words {
    let kept = shift_right64(a, count);
    return kept | Words(u32(any(shift_left64(kept, count) != a)), 0u);
}

struct Division {
    quotient: Words,
    remainder: Words,
}

// Long division, for `steps` bits of quotient: the dividend is doubled after each but the last.
// It must start below twice the divisor, and the divisor below 2^63.
fn long_division(dividend: Words, divisor: Words, steps: u32) -> Division {
    var quotient = Words();
    var remainder = dividend;
    for (var step = 0u; step < steps; step++) {
        remainder = shift_left64(remainder, min(step, 1u));
        let fits = !below64(remainder, divisor);
        remainder = select(remainder, subtract64(remainder, divisor), fits);
        quotient = shift_left64(quotient, 1u) | Words(u32(fits), 0u);
    }
    return Division(quotient, remainder);
}

// For a divisor that is not 0.
fn divide64(a: Words, b: Words) -> Division {
    if (a.y | b.y) == 0u {
        return Division(Words(a.x / b.x, 0u), Words(a.x % b.x, 0u));
    }
    var quotient = Words();
    var remainder = a;
    for (var place = i32(leading_zeros64(b)) - i32(leading_zeros64(a)); place >= 0; place--) {
        let part = shift_left64(b, u32(place));
        let fits = !below64(remainder, part);
        remainder = select(remainder, subtract64(remainder, part), fits);
        quotient = shift_left64(quotient, 1u) | Words(u32(fits), 0u);
    }
    return Division(quotient, remainder);
}
