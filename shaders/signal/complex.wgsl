#import lib/circle.wgsl, lib/real.wgsl, lib/wide.wgsl
alias Complex = vec2<Real>;
fn times(a: Complex, b: Complex) -> Complex { return Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn conjugate(a: Complex) -> Complex { return Complex(a.x, -a.y); }

// e^(-2 pi i k / n), for k < n. The angle is folded into the first eighth of a turn while it is still a
// ratio of integers, so that each part keeps its digits and mirror images are exactly equal.
fn unit_root(k: u32, n: u32) -> Complex {
    let past_half = k > n - k;
    let halves = 2u * min(k, n - k);
    let past_quarter = halves > n - halves;
    let quarters = 2u * min(halves, n - halves);
    let past_eighth = quarters > n - quarters;
    let turned = sin_cos_turns(0.25 * narrow(ratio(min(quarters, n - quarters), n)));
    let size = select(turned.yx, turned, past_eighth);
    return select(size, -size, vec2(past_quarter, !past_half));
}

fn ratio(a: u32, b: u32) -> Wide { return wide_divide(scaled(Real(a), 0), scaled(Real(b), 0)); }
