#import contract/low_bit/weights.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// MatMulNBits on the weights as they are stored. A team of LANES threads makes four neighbouring outputs of one row.
// Each thread takes a span of terms at a time: it reads their weights in one access for each column, reads A once
// for all four, and applies the scale once for the span.
{% set quads = 8 // width %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const SPAN = {{ words }}u * PER_WORD;
{% if lanes > 1 %}

var<workgroup> parts: array<vec4<f32>, WORKGROUP>;
{% endif %}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let team = flat_group(thread) * (WORKGROUP / LANES) + thread.local / LANES;
    let lane = thread.local % LANES;
    // Teams that read the same weights are neighbours, so all but the first find them in the cache.
    let row = team % params.rows;
    let first = team / params.rows * 4u;
    let columns = min(first + vec4(0u, 1u, 2u, 3u), vec4(params.columns - 1u));
    let spans = select(0u, (params.terms + SPAN - 1u) / SPAN, first < params.columns);

    var sums = vec4<f32>();
    for (var span = lane; span < spans; span += LANES) {
        sums += span_sums(row, columns, span);
    }
{% if lanes > 1 %}
    for (var gap = LANES / 2u; gap > 0u; gap /= 2u) {
        if lane >= gap && lane < 2u * gap {
            parts[thread.local] = sums;
        }
        workgroupBarrier();
        if lane < gap {
            sums += parts[thread.local + gap];
        }
    }
{% endif %}
    if lane == 0u && first < params.columns {
        finish(row, first, columns, sums);
    }
}

fn span_sums(row: u32, columns: vec4<u32>, span: u32) -> vec4<f32> {
    let block = span * SPAN / BLOCK;
    let at = columns * (params.blocks * (BLOCK / SPAN)) + span;
{% for c in "xyzw" %}
    let codes_{{ c }} = b_get{{ "4" if words == 4 }}(at.{{ c }});
{% endfor %}
    let scale = vec4({% for c in "xyzw" %}scale_of(columns.{{ c }}, block){{ ", " if not loop.last }}{% endfor %});
    let zero = vec4({% for c in "xyzw" %}zero_of(columns.{{ c }}, block){{ ", " if not loop.last }}{% endfor %});
    var sums = vec4<f32>();
{% for word in range(words) %}
  {% for quad in range(quads) %}
    {
        let inputs = a_quad(row, span * SPAN + {{ 4 * (word * quads + quad) }}u);
        sums += vec4(
    {% for c in "xyzw" %}
            dot(inputs, steps(codes_{{ c }}{{ "[%d]" % word if words == 4 }}{{ " >> %du" % (4 * width * quad) if quad }}, zero.{{ c }})),
    {% endfor %}
        );
    }
  {% endfor %}
{% endfor %}
{% if watches %}
    // A NaN sends the output down the careful path.
    return select(sums * scale, vec4(not_a_number()), is_extreme(scale){{ " | is_extreme(zero)" if zeros == "floats" }});
{% else %}
    return sums * scale;
{% endif %}
}

// The four lowest codes, less the zero point.
fn steps(codes: u32, zero: f32) -> vec4<f32> {
    let shifts = vec4(0u, 1u, 2u, 3u) * WIDTH;
{% if width < 8 and zeros != "floats" %}
    // Each code stays where it is, under an exponent that makes its lowest bit count 1. That spares a conversion.
    let exponents = (vec4(150u) - shifts) << vec4(23u);
    let floats = bitcast<vec4<f32>>((vec4(codes) & (vec4(CODE_MASK) << shifts)) | exponents);
    return floats - bitcast<vec4<f32>>((vec4(u32(zero)) << shifts) | exponents);
{% else %}
    return vec4<f32>((vec4(codes) >> shifts) & vec4(CODE_MASK)) - zero;
{% endif %}
}

{% if is_whole %}
fn a_quad(row: u32, k: u32) -> vec4<f32> { return a_get4((row * params.terms + k) / 4u); }
fn a_term(row: u32, k: u32) -> f32 { return a_quad(row, k)[k % 4u]; }
{% else %}
fn a_quad(row: u32, k: u32) -> vec4<f32> {
    return vec4(a_term(row, k), a_term(row, k + 1u), a_term(row, k + 2u), a_term(row, k + 3u));
}

// The last block may reach past the row's end.
fn a_term(row: u32, k: u32) -> f32 {
    return select(0.0, a_get(row * params.terms + min(k, params.terms - 1u)), k < params.terms);
}
{% endif %}

// Between these sizes, a factor cannot make what a driver flushes count.
fn is_extreme(factors: vec4<f32>) -> vec4<bool> {
    let sizes = bitcast<vec4<u32>>(factors) & vec4(0x7fffffffu);
    return (sizes - 1u < vec4(bitcast<u32>(0x1p-30f))) | (sizes > vec4(bitcast<u32>(0x1p20f)));
}

fn is_sound(result: f32) -> bool { return is_finite(result){{ " && exponent_field(result) > BIAS - 40" if watches }}; }

fn finish(row: u32, first: u32, columns: vec4<u32>, sums: vec4<f32>) {
{% if has_bias %}
    let biases = vec4({% for c in "xyzw" %}bias_get(columns.{{ c }}){{ ", " if not loop.last }}{% endfor %});
{% else %}
    let biases = vec4<f32>();
{% endif %}
    var results = sums + biases;
    // A result that overflowed, or is small enough to have lost terms, is made again with an unbounded exponent.
    if !(is_sound(results.x) && is_sound(results.y) && is_sound(results.z) && is_sound(results.w)) {
{% for c in "xyzw" %}
        var wide_{{ c }} = widen(biases.{{ c }});
{% endfor %}
        for (var k = 0u; k < params.terms; k++) {
            let term = widen(a_term(row, k));
{% for c in "xyzw" %}
            wide_{{ c }} = wide_add(wide_{{ c }}, wide_multiply(term, widen(weight_of(columns.{{ c }}, k))));
{% endfor %}
        }
        results = vec4(narrow(wide_x), narrow(wide_y), narrow(wide_z), narrow(wide_w));
    }
    for (var at = 0u; at < min(4u, params.columns - first); at++) {
        y_set(row * params.columns + first + at, results[at]);
    }
}
