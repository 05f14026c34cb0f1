#import contract/finish.wgsl, contract/numbers.wgsl, contract/range.wgsl, lib/grid.wgsl, lib/wide.wgsl
// Ends a product whose sums were split (split-K). A thread adds up the parts of four neighbouring outputs.
// If the tiles saw a tiny or a huge operand, it also redoes those outputs that are at risk, with an unbounded
// exponent. A pass of its own for that would cost a small product a tenth of its time.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.outputs / 4u {
        return;
    }
    let flags = seen_get(0u);
    var sums = Vec4();
    for (var split = 0u; split < params.splits; split += 4u) {
        // Several loads are on their way at once.
        sums += (part(split, i) + part(split + 1u, i)) + (part(split + 2u, i) + part(split + 3u, i));
    }
    var results = finish_vec4(sums, origin_of(4u * i).offsets.w + vec4(0u, 1u, 2u, 3u) * params.bias_step);
    for (var lane = 0u; lane < select(4u, 0u, flags == 0u); lane++) {
        if !is_sound(results[lane], flags) {
            results = select(results, Vec4(redone(4u * i + lane)), vec4(0u, 1u, 2u, 3u) == vec4(lane));
        }
    }
    y_set4(i, results);
}

fn part(split: u32, i: u32) -> Vec4 {
    return select(Vec4(), parts_get4(min(split, params.splits - 1u) * (params.outputs / 4u) + i), split < params.splits);
}

fn redone(output: u32) -> Real {
    let origin = origin_of(output);
    var sum = Number();
    for (var k = 0u; k < params.K; k++) {
        sum = add(sum, product(origin, k));
    }
    return narrow(finish_wide(sum, origin.offsets.w));
}
