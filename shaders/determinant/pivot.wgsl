#import lib/grid.wgsl, lib/wide.wgsl
// One workgroup for each matrix brings the largest entry of column `params.k` to the diagonal, and
// multiplies it into the result.

const WORKGROUP = {{ workgroup }}u;

var<workgroup> found: array<Pivot, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let matrix = flat_group(thread);
    let k = params.k;
    let exists = matrix < y_size();
    if exists {
        found[thread.local] = search(matrix, k, k + thread.local, WORKGROUP);
    }
    for (var gap = WORKGROUP / 2u; gap > 0u; gap /= 2u) {
        workgroupBarrier();
        if thread.local < gap {
            found[thread.local] = better(found[thread.local], found[thread.local + gap]);
        }
    }
    storageBarrier();
    workgroupBarrier();
    if !exists {
        return;
    }
    swap_rows(matrix, k, found[0].row, k + thread.local, WORKGROUP);
    if thread.local == 0u {
        var product = Wide(1.0, 0);
        if k > 0u {
            product = Wide(products[matrix].mantissa, products[matrix].exponent);
        }
        product.exponent += exponents_get(matrix * params.size + k);
        product = with_pivot(product, matrix, k, found[0].row);
        y_set(matrix, narrow(product));
        products[matrix] = Entry(product.mantissa, product.exponent);
    }
}
