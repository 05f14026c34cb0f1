#import attention/fused/plain.wgsl, attention/logits.wgsl, attention/masks.wgsl, lib/grid.wgsl, lib/wide.wgsl
// Fused Attention's second pass, with a workgroup to a query.{{ " It merges what the splits of keys left." if is_split }}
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
{% if is_split %}
    } else if group < rows {
        merge(query_at(group), local);
{% endif %}
    }
}
{% if is_split %}

struct Part {
    sums: Vec4,
    row_max: f32,
    row_sum: f32,
}

var<workgroup> merged: array<Part, WORKGROUP>;

fn joined(a: Part, b: Part) -> Part {
    let row_max = max(a.row_max, b.row_max);
    let half = vec2(half_rescale(a.row_max, row_max), half_rescale(b.row_max, row_max));
    return Part(rescaled(a.sums, half.x) + rescaled(b.sums, half.y), row_max, dot(half * half, vec2(a.row_sum, b.row_sum)));
}

fn part_of(query: Query, split: u32, column: u32) -> Part {
    let at = part_place(query, min(split, params.splits - 1u));
    let summary = select(Vec4(LOWEST, 0.0, 0.0, 0.0), parts_get4(at + VALUE_VEC4S), split < params.splits);
    return Part(select(Vec4(), parts_get4(at + column), split < params.splits), summary.x, summary.y);
}

fn merge(query: Query, local: u32) {
    let column = min(local % COLUMNS, VALUE_VEC4S - 1u);
    var own = Part(Vec4(), LOWEST, 0.0);
    // Several loads are on their way at once.
    for (var split = local / COLUMNS; split < params.splits; split += 4u * TEAMS) {
        let early = joined(part_of(query, split, column), part_of(query, split + TEAMS, column));
        let late = joined(part_of(query, split + 2u * TEAMS, column), part_of(query, split + 3u * TEAMS, column));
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
    if local < VALUE_VEC4S {
        let mean = lifted_mean(own.sums, own.row_sum);
        y_set4(y_place(query) + local, Vec4(lowered(mean.x), lowered(mean.y), lowered(mean.z), lowered(mean.w)));
    }
}

fn lowered(x: f32) -> f32 { return narrow(wide_multiply(widen(x), Wide(1.0, -i32(LIFT)))); }
{% endif %}

alias Wides = array<Wide, 4>;
var<workgroup> terms: array<f32, WORKGROUP>;
var<workgroup> shares: array<Wide, WORKGROUP>;

fn redo(query: Query, local: u32) {
    var own = RowMax(Wide(infinity(0x80000000u), 0), 0u);
    for (var key = local; key < params.keys; key += WORKGROUP) {
        let logit = logit_of(query, key);
        own = higher(own, RowMax(logit.biased, u32(logit.is_open)));
    }
    let row_max = team_row_max(own, local);
    let has_weights = row_max.is_open != 0u && !is_minus_infinity(row_max.logit.mantissa);

    var sum = 0.0;
    var sums = Wides();
    for (var start = 0u; start < params.keys; start += WORKGROUP) {
        let logit = logit_of(query, min(start + local, params.keys - 1u)).biased;
        let gap = wide_add(logit, Wide(-row_max.logit.mantissa, row_max.logit.exponent));
        terms[local] = select(0.0, real_exp(narrow(gap)), has_weights & (start + local < params.keys));
        sum += terms[local];
        workgroupBarrier();
        for (var i = local / COLUMNS; i < min(WORKGROUP, params.keys - start); i += TEAMS) {
            let value = v_get4(v_place(query, start + i) + min(local % COLUMNS, VALUE_VEC4S - 1u));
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
    if local < VALUE_VEC4S {
        y_set4(y_place(query) + local, Vec4(results[0], results[1], results[2], results[3]));
    }
}

fn product_of(query: Query, key: u32) -> Wide {
    let at = vec2(q_place(query), k_place(query, key));
    var sum = Wide();
    for (var d = 0u; d < 4u * KEY_VEC4S; d++) {
        sum = wide_add(sum, wide_multiply(widen(q_get4(at.x + d / 4u)[d % 4u]), widen(k_get4(at.y + d / 4u)[d % 4u])));
    }
    return sum;
}

{{ team_fold("team_row_max", "RowMax", "higher(a, b)", workgroup) }}
{{ team_fold("team_sum", "f32", "a + b", workgroup) -}}
