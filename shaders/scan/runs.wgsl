{# One thread's work on its run of the staged tile. Float sums have a short cut for ordinary values. #}
#import lib/real.wgsl, lib/sizes.wgsl
const NEUTRAL = {{ neutral }};

struct Run {
    total: Acc,
    // Whether plain additions neither overflow nor meet a subnormal.
    is_ordinary: bool,
}

fn fold_run(first: u32) -> Run {
{% if float_sum %}
    var sum = Real();
    forget_sizes();
    for (var i = 0u; i < ITEMS; i++) {
        let value = to_real(stage[first + i]);
        sum += value;
        watch(value);
    }
    if all_were_plain() {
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
