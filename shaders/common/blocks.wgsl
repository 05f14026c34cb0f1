{# For kernels whose threads multiply four terms into four sums at a time. #}
alias Block = mat4x4<f32>;

fn add_product(sum: vec4<f32>, block: Block, by: vec4<f32>) -> vec4<f32> {
    return fma(block[3], by.wwww, fma(block[2], by.zzzz, fma(block[1], by.yyyy, fma(block[0], by.xxxx, sum))));
}
