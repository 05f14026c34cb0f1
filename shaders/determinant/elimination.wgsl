{# Gaussian elimination on `work`, in which every entry keeps its exponent apart and so stays in range. #}
#import lib/real.wgsl, lib/wide.wgsl
fn place(matrix: u32, row: u32, column: u32) -> u32 { return (matrix * params.size + row) * params.size + column; }
fn entry(at: u32) -> Wide { return Wide(work[at].mantissa, work[at].exponent); }
fn set_entry(at: u32, value: Wide) { work[at] = Entry(value.mantissa, value.exponent); }
fn negated(value: Wide) -> Wide { return Wide(flip_sign(value.mantissa, 0x80000000u), value.exponent); }
fn is_number(value: Wide) -> bool { return !is_zero(value.mantissa) && is_finite(value.mantissa); }

// Copies a row, scaled so that its largest entry is about 1: pivots are chosen by their size within their
// rows. Returns the exponent that it took out.
fn load_row(matrix: u32, row: u32) -> i32 {
    var top = -2 * BIAS;
    for (var column = 0u; column < params.size; column++) {
        let value = widen(x_get(place(matrix, row, column)));
        top = select(top, max(top, value.exponent), is_number(value));
    }
    for (var column = 0u; column < params.size; column++) {
        let value = widen(x_get(place(matrix, row, column)));
        set_entry(place(matrix, row, column), scaled(value.mantissa, value.exponent - top));
    }
    return top;
}

// Sorts as sizes do. Infinities and then NaN come highest, so that they become pivots and reach the result.
fn size_key(value: Wide) -> vec2<u32> {
    let exponent = select(select(0xffffffffu, 0u, is_zero(value.mantissa)), u32(value.exponent + 0x40000000), is_number(value));
    return vec2(high_word(size_of(value.mantissa)), exponent);
}

struct Pivot {
    key: vec2<u32>,
    row: u32,
}

fn better(a: Pivot, b: Pivot) -> Pivot {
    if b.key.y > a.key.y || (b.key.y == a.key.y && b.key.x > a.key.x) {
        return b;
    }
    return a;
}

// The largest entry of column k in every `stride`-th row from `first` on.
fn search(matrix: u32, k: u32, first: u32, stride: u32) -> Pivot {
    var best = Pivot(vec2(0u), k);
    for (var row = first; row < params.size; row += stride) {
        best = better(best, Pivot(size_key(entry(place(matrix, row, k))), row));
    }
    return best;
}

fn swap_rows(matrix: u32, a: u32, b: u32, first_column: u32, stride: u32) {
    for (var column = first_column; column < params.size; column += stride) {
        let held = work[place(matrix, a, column)];
        work[place(matrix, a, column)] = work[place(matrix, b, column)];
        work[place(matrix, b, column)] = held;
    }
}

// The product of the pivots so far, times the one that is now in row k.
fn with_pivot(product: Wide, matrix: u32, k: u32, came_from: u32) -> Wide {
    let pivot = entry(place(matrix, k, k));
    return wide_multiply(product, Wide(flip_sign(pivot.mantissa, u32(came_from != k) << 31u), pivot.exponent));
}

// The multiple of row k that clears column k when it is added to this row.
fn factor_for(matrix: u32, k: u32, row: u32) -> Wide {
    let pivot = entry(place(matrix, k, k));
    if is_zero(pivot.mantissa) {
        return pivot;
    }
    return negated(wide_divide(entry(place(matrix, row, k)), pivot));
}

fn eliminate(matrix: u32, k: u32, row: u32, column: u32, factor: Wide) {
    let at = place(matrix, row, column);
    set_entry(at, wide_add(entry(at), wide_multiply(factor, entry(place(matrix, k, column)))));
}
