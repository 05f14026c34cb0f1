#import lib/grid.wgsl
// The textbook LU decomposition with partial pivoting, in plain floats: one thread for each matrix.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let matrix = flat_thread(thread);
    if matrix >= y_size() {
        return;
    }
    let n = params.size;
    let base = matrix * n * n;
    for (var i = 0u; i < n * n; i++) {
        a_set(base + i, x_get(base + i));
    }
    var product = 1.0;
    for (var k = 0u; k < n && product != 0.0; k++) {
        var pivot = k;
        for (var row = k + 1u; row < n; row++) {
            if abs(a_get(base + row * n + k)) > abs(a_get(base + pivot * n + k)) {
                pivot = row;
            }
        }
        for (var column = k; column < n; column++) {
            let held = a_get(base + k * n + column);
            a_set(base + k * n + column, a_get(base + pivot * n + column));
            a_set(base + pivot * n + column, held);
        }
        product *= select(-1.0, 1.0, pivot == k) * a_get(base + k * n + k);
        for (var row = k + 1u; row < n; row++) {
            let factor = a_get(base + row * n + k) / a_get(base + k * n + k);
            for (var column = k + 1u; column < n; column++) {
                a_set(base + row * n + column, a_get(base + row * n + column) - factor * a_get(base + k * n + column));
            }
        }
    }
    y_set(matrix, product);
}
