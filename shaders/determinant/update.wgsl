#import lib/grid.wgsl
// One thread updates each entry below and to the right of the pivot in column `params.k`.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let k = params.k;
    let left = params.size - k - 1u;
    let i = flat_thread(thread);
    let matrix = i / (left * left);
    if matrix < params.matrices {
        let row = k + 1u + i / left % left;
        eliminate(matrix, k, row, k + 1u + i % left, factor_for(matrix, k, row));
    }
}
