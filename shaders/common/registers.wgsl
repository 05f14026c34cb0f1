{# For a team that holds a run of x in its registers, and writes it to y. A thread takes four elements a turn: #}
#import lib/real.wgsl
{# neighbours if the run is `aligned`, and else a team's width apart. #}
{% macro four(expression) %}Four({% for c in "xyzw" %}{{ expression | replace("#", c) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}
alias Four = vec4<Real>;

struct Run {
    base: u32,
    count: u32,
}

{% if aligned %}
fn columns(turn: u32, lane: u32) -> vec4<u32> { return 4u * (turn * LANES + lane) + vec4(0u, 1u, 2u, 3u); }
fn is_in(run: Run, k: vec4<u32>) -> vec4<bool> { return vec4(k.x < run.count); }

fn load(run: Run, k: vec4<u32>, padding: Real) -> Four {
    return select(Four(padding), x_get4((run.base + min(k.x, run.count - 4u)) / 4u), is_in(run, k));
}

fn store(run: Run, k: vec4<u32>, values: Four) {
    if k.x < run.count {
        y_set4((run.base + k.x) / 4u, values);
    }
}
{% else %}
fn columns(turn: u32, lane: u32) -> vec4<u32> { return (4u * turn + vec4(0u, 1u, 2u, 3u)) * LANES + lane; }
fn is_in(run: Run, k: vec4<u32>) -> vec4<bool> { return k < vec4(run.count); }

fn load(run: Run, k: vec4<u32>, padding: Real) -> Four {
    let i = run.base + min(k, vec4(run.count - 1u));
    return select(Four(padding), {{ four("x_get(i.#)") }}, is_in(run, k));
}

fn store(run: Run, k: vec4<u32>, values: Four) {
    for (var c = 0u; c < 4u; c++) {
        if k[c] < run.count {
            y_set(run.base + k[c], values[c]);
        }
    }
}
{% endif %}

fn total(x: Four) -> Real { return (x.x + x.y) + (x.z + x.w); }

// The high word of the largest magnitude. A NaN's is above an infinity's.
fn largest_size(x: Four) -> u32 {
    let sizes = vec4(high_word(x.x), high_word(x.y), high_word(x.z), high_word(x.w)) & vec4(0x7fffffffu);
    return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
}
