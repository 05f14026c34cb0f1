{# A plug-in for contract/tensor_cores.wgsl, which unpacks MatMulNBits' weights as it stages them. #}
#import contract/low_bit/weights.wgsl, lib/floats.wgsl, lib/real.wgsl
// A weight, which is a whole number times a float16 scale, has more digits than a float16 holds. So B is staged in two
// parts that add up to it exactly: each weight's leading digits, and the rest.
const SPAN = 4u * PER_WORD;  // the weights in one access
const SPANS = (BLOCK_N * BLOCK_K / SPAN + WORKGROUP - 1u) / WORKGROUP;  // for each thread

struct Span {
    codes: vec4<u32>,
    scale: f32,
    zero: f32,
}

var<private> first_column: u32 = 0u;
var<private> spans: array<Span, SPANS> = array<Span, SPANS>();

fn b_set_offsets(local: u32, matrix: u32, corner: u32) { first_column = corner; }

// A span's column in the tile, and its first term in the step.
fn span_spot(local: u32, i: u32) -> vec2<u32> {
    let span = local + i * WORKGROUP;
    return vec2(span / (BLOCK_K / SPAN), span % (BLOCK_K / SPAN) * SPAN);
}

// Past the edges the last weights repeat. A's terms are zeros there.
fn b_fetch(local: u32, start: u32, end: u32) {
    for (var i = 0u; i < SPANS; i++) {
        let at = min(vec2(first_column, start) + span_spot(local, i), vec2(params.N, params.K) - 1u);
        let codes = b_get4(at.x * params.blocks * (BLOCK / SPAN) + at.y / SPAN);
        spans[i] = Span(codes, scale_of(at.x, at.y / BLOCK), zero_of(at.x, at.y / BLOCK));
    }
}

fn b_stage(local: u32, first: u32) {
    for (var i = 0u; i < SPANS; i++) {
        let spot = span_spot(local, i);
        if spot.x < BLOCK_N {
            for (var piece = 0u; piece < SPAN / 8u; piece++) {
                let parts = array(parts_of(spans[i], 2u * piece), parts_of(spans[i], 2u * piece + 1u));
                let at = first + spot.x * B_PITCH + spot.y / 8u + piece;
                staged[at] = Piece(parts[0].xy, parts[1].xy);
                staged[at + B_PART] = Piece(parts[0].zw, parts[1].zw);
            }
        }
    }
}

// Four weights' leading digits, and then their rests.
fn parts_of(span: Span, v4: u32) -> vec4<u32> {
    let weights = steps(span.codes[4u * v4 / PER_WORD] >> (4u * v4 % PER_WORD * WIDTH), span.zero) * span.scale;
    let leading = bitcast<Vec4>(bitcast<vec4<u32>>(weights) & vec4(0xffffe000u));
    let rests = weights - leading;
    return vec4(pack_float16(leading.xy), pack_float16(leading.zw), pack_float16(rests.xy), pack_float16(rests.zw));
}

// A weight may be too large for a float16, and an infinite term of A meets a rest of zero. Neither leaves a sum finite.
fn fixed_up(sums: Vec4, row: u32, column: u32, terms: vec2<u32>) -> Vec4 {
    if is_finite((sums.x + sums.y) + (sums.z + sums.w)) || row >= params.M {
        return sums;
    }
    let columns = min(column + vec4(0u, 1u, 2u, 3u), vec4(params.N - 1u));
    var again = Vec4();
    for (var k = terms.x; k < terms.y; k++) {
        let at = (a_side_offsets(row) + a_sum_offsets(k)).x;
        let words = a_words[at / {{ feeds[0].width }}u];
        let term = decode_float16((words[at % {{ feeds[0].width }}u / 2u] >> (at % 2u * 16u)) & 0xffffu);
        again += term * Vec4(plain_weight(columns.x, k), plain_weight(columns.y, k), plain_weight(columns.z, k), plain_weight(columns.w, k));
    }
    return again;
}
