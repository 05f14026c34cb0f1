#import contract/numbers.wgsl
// b holds a part for each group. The first mark is the output's row, which has picked one.
fn gathered_product(at: vec4<u32>, marks: vec4<u32>) -> Number {
    return multiply(a_number(at.x), b_number(at.y + groups_get(marks.x) * params.group_stride));
}
