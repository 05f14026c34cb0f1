#import lib/grid.wgsl, lib/wide.wgsl
// One thread eliminates a whole matrix, with partial pivoting. The determinant is the product of the pivots.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let matrix = flat_thread(thread);
    if matrix >= y_size() {
        return;
    }
    var product = Wide(1.0, 0);
    for (var row = 0u; row < params.size; row++) {
        product.exponent += load_row(matrix, row);
    }
    for (var k = 0u; k < params.size; k++) {
        let pivot = search(matrix, k, k, 1u);
        swap_rows(matrix, k, pivot.row, k, 1u);
        product = with_pivot(product, matrix, k, pivot.row);
        for (var row = k + 1u; row < params.size; row++) {
            let factor = factor_for(matrix, k, row);
            for (var column = k + 1u; column < params.size; column++) {
                eliminate(matrix, k, row, column, factor);
            }
        }
    }
    y_set(matrix, narrow(product));
}
