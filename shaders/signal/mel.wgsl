#import signal/complex.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// Triangular filters. Band b rises from bin corners[b] to 1 at corners[b + 1], and falls until corners[b + 2].

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let bin = i / y_shape(1u);
    let band = i % y_shape(1u);
    let left = corners_get(band);
    let centre = corners_get(band + 1u);
    let right = corners_get(band + 2u);
    var weight = Real(u32(bin == centre));
    if left < bin && bin < centre {
        weight = share(bin - left, centre - left);
    } else if centre < bin && bin < right {
        weight = share(right - bin, right - centre);
    }
    y_set(i, weight);
}

fn share(part: u32, whole: u32) -> Real { return {{ "Real(part) / Real(whole)" if naive else "narrow(ratio(part, whole))" }}; }
