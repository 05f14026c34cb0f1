{# For a team that holds a run of x in its registers, and writes it to y. A thread takes four elements an iteration: #}
#import lib/real.wgsl
{# neighbours if the run is `aligned`, and else a team's width apart. #}
{% macro four(expression) %}Four({% for c in "xyzw" %}{{ expression | replace("#", c) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}
alias Four = vec4<Real>;

struct Run {
    base: u32,
    count: u32,
}

// Which columns every run has, and which none has, is known when this is compiled. Only the rest are tested.
const SHORTEST = {{ lengths[0] }}u;
const LONGEST = {{ lengths[1] }}u;
const SPREAD = {{ "4u * " if aligned }}LANES;  // the columns that a team takes in one access

fn columns(iteration: u32, lane: u32) -> vec4<u32> {
    return 4u * iteration * LANES + {{ "vec4(4u * lane)" if aligned else "vec4(0u, 1u, 2u, 3u) * LANES + lane" }};
}

fn may_be_in(iteration: u32) -> vec4<bool> { return columns(iteration, 0u) < vec4(LONGEST); }

fn is_in(run: Run, iteration: u32, lane: u32) -> vec4<bool> {
    return (columns(iteration, 0u) + SPREAD <= vec4(SHORTEST)) | (may_be_in(iteration) & (columns(iteration, lane) < vec4(run.count)));
}

// With the run's first column in the place of those beyond it.
fn safe_columns(run: Run, iteration: u32, lane: u32) -> vec4<u32> { return select(vec4(0u), columns(iteration, lane), is_in(run, iteration, lane)); }

fn load(run: Run, iteration: u32, lane: u32, padding: Real) -> Four {
    let i = run.base + safe_columns(run, iteration, lane);
    return select(Four(padding), {{ "x_get4(i.x / 4u)" if aligned else four("x_get(i.#)") }}, is_in(run, iteration, lane));
}

fn store(run: Run, iteration: u32, lane: u32, values: Four) {
    let i = run.base + columns(iteration, lane);
    let is_live = is_in(run, iteration, lane);
{% if aligned %}
    if is_live.x {
        y_set4(i.x / 4u, values);
    }
{% else %}
    for (var c = 0u; c < 4u; c++) {
        if is_live[c] {
            y_set(i[c], values[c]);
        }
    }
{% endif %}
}

fn sum4(x: Four) -> Real { return (x.x + x.y) + (x.z + x.w); }

// The high word of the largest magnitude. A NaN's is above an infinity's.
fn largest_size(x: Four) -> u32 {
    let sizes = vec4(high_word(x.x), high_word(x.y), high_word(x.z), high_word(x.w)) & vec4(0x7fffffffu);
    return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
}
