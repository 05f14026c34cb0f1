{# A plug-in for fused.wgsl, which adds a residual and perhaps a bias to x as it is read. A shorter addend repeats. #}
#import common/adding.wgsl, common/registers.wgsl
fn total_at(i: u32) -> Four {
    var total = x_get4(i / 4u);
{% for at in range(addends) %}
    total = add_four(total, addend{{ at }}_get4(i % addend{{ at }}_size() / 4u));
{% endfor %}
    return total;
}

fn add_four(a: Four, b: Four) -> Four { return Four(add_next(a.x, b.x), add_next(a.y, b.y), add_next(a.z, b.z), add_next(a.w, b.w)); }
fn first_of(run: Run) -> Real { return total_at(run.base).x; }

fn load(run: Run, iteration: u32, lane: u32, padding: Real) -> Four {
    return select(Four(padding), total_at(run.base + safe_columns(run, iteration, lane).x), is_in(run, iteration, lane));
}

fn keep_total(run: Run, iteration: u32, lane: u32) {
    let i = run.base + columns(iteration, lane).x;
    if is_in(run, iteration, lane).x {
        total_set4(i / 4u, total_at(i));
    }
}
