{# One thread's work on its run of the staged tile. Float sums have a short cut for ordinary values. #}
const NEUTRAL = {{ neutral }};

struct Run {
    total: Acc,
    // Whether plain additions neither overflow nor meet a subnormal.
    is_ordinary: bool,
}

fn fold_run(first: u32) -> Run {
{% if float_sum %}
    var sum = Real();
    var highest = 0u;
    var lowest = 0xffffffffu;
    for (var i = 0u; i < ITEMS; i++) {
        let value = to_real(stage[first + i]);
        let size = (high_word(value) << 1u) | min(low_word(value), 1u);
        sum += value;
        highest = max(highest, size);
        lowest = min(lowest, size - 1u); // a zero wraps, and so never counts as small
    }
    if highest >> (FIELD_SHIFT + 1u) < u32(BIAS + EDGE) && lowest >> (FIELD_SHIFT + 1u) >= u32(BIAS - EDGE) {
        return Run(Acc(0.0, sum, 0.0), true);
    }
{% endif %}
    var total = empty();
    for (var i = 0u; i < ITEMS; i++) {
        total = merge(total, lift(stage[first + i], i));
    }
    return Run(total, false);
}

fn rewrite_run(first: u32, run: Run, before: Acc) {
{% if float_sum %}
    if run.is_ordinary && is_zero(before.small) && is_zero(before.large) {
        var sum = before.medium;
        for (var i = 0u; i < ITEMS; i++) {
            sum += to_real(stage[first + i]);
            stage[first + i] = to_bits(sum);
        }
        return;
    }
{% endif %}
    var prefix = before;
    for (var i = 0u; i < ITEMS; i++) {
        prefix = merge(prefix, lift(stage[first + i], i));
        stage[first + i] = finish(prefix, 0u);
    }
}
