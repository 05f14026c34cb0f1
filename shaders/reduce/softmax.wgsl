#import common/registers.wgsl, lib/exp_log.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
{% from "common/teams.wgsl" import team_fold, team_main %}
{% set each = range(vec4s) %}
{% if stage == "whole" %}
// {{ op }} in one pass over memory, with one exponential for each element. A team of LANES threads holds a row in
// registers, finds its row max, and sums the exponentials below that.
{% elif stage == "measure" %}
// {{ op }} of long rows, first pass. A team of LANES threads holds a chunk of a row in registers, finds its row max, and
// sums the exponentials below that.
{% else %}
// {{ op }} of long rows, second pass. Each team of LANES threads merges its row's chunks, and writes its own chunk.
// The chunks go in reverse, since the cache still holds those that the first pass read last.
{% endif %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;

{{ team_main(shuffles) }}
    // A team past the last chunk repeats it. It cannot return: a barrier needs everyone.
    let team = flat_thread(thread) / LANES;
    let slot = {{ "params.slots - 1u - " if stage == "write" }}min(team, params.slots - 1u);
{% if stage == "whole" %}
    let run = Run(slot * params.length, params.length);
{% else %}
    let row = slot / params.chunks;
    let start = slot % params.chunks * params.span;
    let run = Run(row * params.length + start, min(params.span, params.length - start));
{% endif %}
    let lane = thread.local % LANES;
{% for q in each %}
    let x{{ q }} = load(run, {{ q }}u, lane, infinity(0x80000000u));
{% endfor %}

    var own = infinity(0x80000000u);
    var sums = vec2<f32>();
{% if stage == "write" %}
    let end = (row + 1u) * params.chunks;
    for (var chunk = row * params.chunks + lane; chunk < end; chunk += LANES) {
        own = max(own, chunks[chunk].row_max);
    }
{% else %}
  {% for q in each %}
    own = max(own, row_max_of(x{{ q }}));
  {% endfor %}
{% endif %}
    let row_max = team_max(own, thread.local);
{% for q in each %}
    let terms{{ q }} = select(Four(), terms_below(row_max, x{{ q }}), may_be_in({{ q }}u));
{% endfor %}
{% if stage == "write" %}
    for (var chunk = row * params.chunks + lane; chunk < end; chunk += LANES) {
        sums += rebased(chunks[chunk], row_max);
    }
{% else %}
  {% for q in each %}
    sums += ties_and_rest(terms{{ q }});
  {% endfor %}
{% endif %}
    sums = team_sums(sums, thread.local);

    if team < params.slots {
{% if stage == "measure" %}
        if lane == 0u {
            chunks[slot] = Chunk(row_max, sums.x, sums.y);
        }
{% else %}
  {% if op == "LogSoftmax" %}
        // Terms that stopped falling add up to less than this limit, and stand for nothing.
        let rest = opaque(sums.x - ROW_MAX_TERM) + sums.y;
        let ready = prepare(Acc(row_max, select(rest, 0.0, rest < 0x1p-96)));
    {% for q in each %}
        store(run, {{ q }}u, lane, log_shares(ready, x{{ q }}));
    {% endfor %}
  {% else %}
        // A row with a NaN, with +inf or with only -inf is NaN throughout.
        let sum = scaled(sums.x + sums.y, -HEADROOM);
        let inverse = rounded_quotient(1.0, sum.mantissa) * power_of_two(-sum.exponent);
        let factor = select(not_a_number(), inverse, is_finite(row_max));
    {% for q in each %}
        store(run, {{ q }}u, lane, without_headroom(terms{{ q }} * factor));
    {% endfor %}
  {% endif %}
{% endif %}
    }
}

// A NaN counts as +inf, so that no driver's max() ever sees one.
fn row_max_of(x: Four) -> f32 {
    return select(max(max(x.x, x.y), max(x.z, x.w)), infinity(0u), largest_size(x) > 0x7f800000u);
}

// Exponentials are kept times 2^HEADROOM, so that those which end as subnormals are not flushed.
const HEADROOM = 64;
const ROW_MAX_TERM = 0x1p64f;

// e^(x - row_max). Past a gap of 128 it stops falling: a whole row of such terms is less than any subnormal.
fn terms_below(row_max: f32, x: Four) -> Four {
    let gap = max(x - select(0.0, row_max, is_finite(row_max)), Four(-128.0));
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
    let shifted = opaque4(fma(gap, Four(1.4426950408889634), Four(0x1.8p23)));
    let whole = opaque4(shifted - 0x1.8p23);
    let r = fma(whole, Four(-LN2_LOW), opaque4(fma(whole, Four(-LN2_HIGH), gap)));
    var series = Four(ROW_MAX_TERM / 5040.0);
{% for factorial in (720, 120, 24, 6, 2, 1, 1) %}
    series = fma(series, r, Four(ROW_MAX_TERM / {{ factorial }}.0));
{% endfor %}
    return bitcast<Four>(bitcast<vec4<u32>>(series) + (bitcast<vec4<u32>>(shifted) << vec4(23u)));
}

// Terms that tie with the row max are summed apart, so that they do not round the small ones away one by one.
fn ties_and_rest(terms: Four) -> vec2<f32> {
    let ties = terms == Four(ROW_MAX_TERM);
    return vec2(sum4(select(Four(), terms, ties)), sum4(select(terms, Four(), ties)));
}
{% if stage == "write" %}

fn rebased(chunk: Chunk, row_max: f32) -> vec2<f32> {
    let fall = terms_below(row_max, Four(chunk.row_max)).x;
    let lowered = opaque((chunk.ties + chunk.rest) * (1.0 / ROW_MAX_TERM)) * fall;
    return select(vec2(0.0, lowered), vec2(chunk.ties, chunk.rest), fall == ROW_MAX_TERM);
}
{% endif %}
{% if stage != "measure" and op == "LogSoftmax" %}

fn log_shares(ready: Row, x: Four) -> Four {
    let bits = bitcast<vec4<u32>>(x);
    return bitcast<Four>(vec4({% for c in "xyzw" %}emit(ready, bits.{{ c }}, 0u){{ ", " if not loop.last }}{% endfor %}));
}
{% elif stage != "measure" %}

fn without_headroom(shares: Four) -> Four {
    // Adding 1 rounds a share to a subnormal's precision, and leaves its bits in the fraction.
    let tiny = bitcast<vec4<u32>>(fma(shares, Four(0x1p62), Four(1.0))) - 0x3f800000u;
    let is_tiny = bitcast<vec4<u32>>(shares) < vec4(high_word(0x1p-62f));
    return bitcast<Four>(select(bitcast<vec4<u32>>(shares * (1.0 / ROW_MAX_TERM)), tiny, is_tiny));
}
{% endif %}

{{ team_fold("team_max", "f32", "max(a, b)", lanes, shuffles) }}
{{ team_fold("team_sums", "vec2<f32>", "a + b", lanes, shuffles) -}}
