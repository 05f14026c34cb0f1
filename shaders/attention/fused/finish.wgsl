#import attention/fused/plain.wgsl, attention/logits.wgsl, attention/masks.wgsl, lib/grid.wgsl, lib/wide.wgsl
// Fused Attention's second pass, with a workgroup to a query.{{ " It merges what the chunks of keys left." if in_chunks }}
// If the first pass saw an extreme operand, this one works everything out again with an unbounded exponent.
{% from "common/teams.wgsl" import team_fold %}

const WORKGROUP = {{ workgroup }}u;
const LANES = WORKGROUP;
const COLUMNS = {{ columns }}u;  // the threads that share a value
const TEAMS = WORKGROUP / COLUMNS;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) local: u32) {
    let rows = params.key_heads * params.rows;
    let group = flat_group(Thread(grid.group, grid.groups, 0u));
    if seen_get(0u) != 0u {
        for (var row = group; row < rows; row += grid.groups.x * grid.groups.y) {
            redo(query_at(row), local);
        }
{% if in_chunks %}
    } else if group < rows {
        merge(query_at(group), local);
{% endif %}
    }
}
{% if in_chunks %}

struct Part {
    sums: Quad,
    top: f32,
    total: f32,
}

var<workgroup> merged: array<Part, WORKGROUP>;

fn joined(a: Part, b: Part) -> Part {
    let top = max(a.top, b.top);
    let half = vec2(half_fade(a.top, top), half_fade(b.top, top));
    return Part(faded(a.sums, half.x) + faded(b.sums, half.y), top, dot(half * half, vec2(a.total, b.total)));
}

fn part_of(query: Query, chunk: u32, column: u32) -> Part {
    let at = part_place(query, min(chunk, params.chunks - 1u));
    let summary = select(Quad(LOWEST, 0.0, 0.0, 0.0), parts_get4(at + VALUE_QUADS), chunk < params.chunks);
    return Part(select(Quad(), parts_get4(at + column), chunk < params.chunks), summary.x, summary.y);
}

fn merge(query: Query, local: u32) {
    let column = min(local % COLUMNS, VALUE_QUADS - 1u);
    var own = Part(Quad(), LOWEST, 0.0);
    // Several loads are on their way at once.
    for (var chunk = local / COLUMNS; chunk < params.chunks; chunk += 4u * TEAMS) {
        let early = joined(part_of(query, chunk, column), part_of(query, chunk + TEAMS, column));
        let late = joined(part_of(query, chunk + 2u * TEAMS, column), part_of(query, chunk + 3u * TEAMS, column));
        own = joined(own, joined(early, late));
    }
    for (var gap = WORKGROUP / 2u; gap >= COLUMNS; gap /= 2u) {
        if local >= gap && local < 2u * gap {
            merged[local] = own;
        }
        workgroupBarrier();
        if local < gap {
            own = joined(own, merged[local + gap]);
        }
    }
    if local < VALUE_QUADS {
        let mean = lifted_mean(own.sums, own.total);
        y_set4(y_place(query) + local, Quad(lowered(mean.x), lowered(mean.y), lowered(mean.z), lowered(mean.w)));
    }
}

fn lowered(x: f32) -> f32 { return narrow(wide_multiply(widen(x), Wide(1.0, -i32(LIFT)))); }
{% endif %}

alias Wides = array<Wide, 4>;
var<workgroup> terms: array<f32, WORKGROUP>;
var<workgroup> shares: array<Wide, WORKGROUP>;

fn redo(query: Query, local: u32) {
    var own = Top(Wide(infinity(0x80000000u), 0), 0u);
    for (var key = local; key < params.keys; key += WORKGROUP) {
        let logit = logit_of(query, key);
        own = higher(own, Top(logit.biased, u32(logit.is_open)));
    }
    let top = team_top(own, local);
    let has_weights = top.is_open != 0u && !is_minus_infinity(top.logit.mantissa);

    var sum = 0.0;
    var sums = Wides();
    for (var start = 0u; start < params.keys; start += WORKGROUP) {
        let logit = logit_of(query, min(start + local, params.keys - 1u)).biased;
        let gap = wide_add(logit, Wide(-top.logit.mantissa, top.logit.exponent));
        terms[local] = select(0.0, real_exp(narrow(gap)), has_weights & (start + local < params.keys));
        sum += terms[local];
        workgroupBarrier();
        for (var i = local / COLUMNS; i < min(WORKGROUP, params.keys - start); i += TEAMS) {
            let value = v_get4(v_place(query, start + i) + min(local % COLUMNS, VALUE_QUADS - 1u));
            for (var c = 0u; c < 4u; c++) {
                sums[c] = wide_add(sums[c], wide_multiply(widen(terms[i]), widen(value[c])));
            }
        }
        workgroupBarrier();
    }

    let inverse = widen(1.0 / select(1.0, team_sum(sum, local), has_weights));
    var results = array<f32, 4>();
    for (var c = 0u; c < 4u; c++) {
        shares[local] = sums[c];
        workgroupBarrier();
        var whole = Wide();
        for (var i = local % COLUMNS; i < WORKGROUP; i += COLUMNS) {
            whole = wide_add(whole, shares[i]);
        }
        results[c] = narrow(wide_multiply(whole, inverse));
        workgroupBarrier();
    }
    if local < VALUE_QUADS {
        y_set4(y_place(query) + local, Quad(results[0], results[1], results[2], results[3]));
    }
}

fn product_of(query: Query, key: u32) -> Wide {
    let at = vec2(q_place(query), k_place(query, key));
    var sum = Wide();
    for (var d = 0u; d < 4u * KEY_QUADS; d++) {
        sum = wide_add(sum, wide_multiply(widen(q_get4(at.x + d / 4u)[d % 4u]), widen(k_get4(at.y + d / 4u)[d % 4u])));
    }
    return sum;
}

{{ team_fold("team_top", "Top", "higher(a, b)", workgroup) }}
{{ team_fold("team_sum", "f32", "a + b", workgroup) -}}
