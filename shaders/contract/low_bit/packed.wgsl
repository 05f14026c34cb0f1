#import common/blocks.wgsl, contract/low_bit/weights.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// MatMulNBits on the weights as they are stored. A team of LANES threads makes four neighbouring outputs of BLOCK_M rows.
// Each thread takes a span of terms at a time: it reads their weights in one access for each column, unpacks them
// once for all rows, reads A once for all columns, and applies the scale once for the span.
{% set vec4s, rows = 8 // width, range(block_rows) %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const TEAMS = WORKGROUP / LANES;
const BLOCK_M = {{ block_rows }}u;
const SPAN = {{ words }}u * PER_WORD;
// So many of a team's threads are neighbours. The next ones are another team's, and read the same terms of A.
const RUN = min(LANES, {{ 4 if block_rows == 1 else 2 }}u);

alias Sums = array<vec4<f32>, BLOCK_M>;
var<workgroup> parts: array<vec4<f32>, BLOCK_M * WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let team = thread.local / RUN % TEAMS;
    let lane = thread.local / (RUN * TEAMS) * RUN + thread.local % RUN;
    // Workgroups that read the same weights are neighbours, so all but the first find them in the cache.
    let blocks = (params.M + BLOCK_M - 1u) / BLOCK_M;
    let row = flat_group(thread) % blocks * BLOCK_M;
    let first = (flat_group(thread) / blocks * TEAMS + team) * 4u;
    let columns = first_column_for(row) + min(first + vec4(0u, 1u, 2u, 3u), vec4(params.N - 1u));
    let spans = select(0u, (params.K + SPAN - 1u) / SPAN, first < params.N);

    var sums = Sums();
    for (var span = lane; span < spans; span += LANES) {
        sums = with_span(sums, row, columns, span);
    }
{% for i in rows %}
    parts[{{ i }}u * WORKGROUP + thread.local] = sums[{{ i }}];
{% endfor %}
{% if lanes > 1 %}
    workgroupBarrier();
{% endif %}
    for (var i = lane; i < min(BLOCK_M, params.M - row) && first < params.N; i += LANES) {
        var total = vec4<f32>();
        for (var other = 0u; other < LANES; other++) {
            total += parts[i * WORKGROUP + (other / RUN * TEAMS + team) * RUN + other % RUN];
        }
        finish(row + i, first, columns, total);
    }
}

fn with_span(before: Sums, row: u32, columns: vec4<u32>, span: u32) -> Sums {
    let block = span * SPAN / BLOCK;
    let at = columns * (params.blocks * (BLOCK / SPAN)) + span;
{% for c in "xyzw" %}
    let codes_{{ c }} = b_get{{ "4" if words == 4 }}(at.{{ c }});
{% endfor %}
    var scale = vec4({% for c in "xyzw" %}scale_of(columns.{{ c }}, block){{ ", " if not loop.last }}{% endfor %});
    let zero = vec4({% for c in "xyzw" %}zero_of(columns.{{ c }}, block){{ ", " if not loop.last }}{% endfor %});
    var sums = Sums();
{% for word in range(words) %}
  {% for v4 in range(vec4s) %}
    {
        let weights = transpose(mat4x4(
    {% for c in "xyzw" %}
            steps(codes_{{ c }}{{ "[%d]" % word if words == 4 }}{{ " >> %du" % (4 * width * v4) if v4 }}, zero.{{ c }}),
    {% endfor %}
        ));
    {% for i in rows %}
        sums[{{ i }}] = add_product(sums[{{ i }}], weights, a_vec4(min(row + {{ i }}u, params.M - 1u), span * SPAN + {{ 4 * (word * vec4s + v4) }}u));
    {% endfor %}
    }
  {% endfor %}
{% endfor %}
{% if watches %}
    // A NaN sends the output down the careful path.
    scale = select(scale, vec4(not_a_number()), is_extreme(scale){{ " | is_extreme(zero)" if zeros == "floats" }});
{% endif %}
    return Sums({% for i in rows %}fma(sums[{{ i }}], scale, before[{{ i }}]), {% endfor %});
}

{% if is_whole %}
fn a_vec4(row: u32, k: u32) -> vec4<f32> { return a_get4(row_of_a(row) * (params.K / 4u) + k / 4u); }
fn a_term(row: u32, k: u32) -> f32 { return a_vec4(row, k)[k % 4u]; }
{% else %}
fn a_vec4(row: u32, k: u32) -> vec4<f32> {
    return vec4(a_term(row, k), a_term(row, k + 1u), a_term(row, k + 2u), a_term(row, k + 3u));
}

// The last block may reach past the row's end.
fn a_term(row: u32, k: u32) -> f32 {
    return select(0.0, a_get(row_of_a(row) * params.K + min(k, params.K - 1u)), k < params.K);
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
        for (var k = 0u; k < params.K; k++) {
            let term = widen(a_term(row, k));
{% for c in "xyzw" %}
            wide_{{ c }} = wide_add(wide_{{ c }}, wide_multiply(term, widen(weight_of(columns.{{ c }}, k))));
{% endfor %}
        }
        results = vec4(narrow(wide_x), narrow(wide_y), narrow(wide_z), narrow(wide_w));
    }
{% if stores_vec4s %}
    y_set4((row * params.N + first) / 4u, results);
{% else %}
    for (var at = 0u; at < min(4u, params.N - first); at++) {
        y_set(row * params.N + first + at, results[at]);
    }
{% endif %}
}
