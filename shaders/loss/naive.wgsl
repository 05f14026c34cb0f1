#import common/indices.wgsl, loss/labels.wgsl, lib/grid.wgsl
// {{ op }} as a textbook has it: {{ "one thread for each target" if reduction == "none" else "one thread adds up every target's loss" }}, in plain floats.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let result = flat_thread(thread);
    if result >= y_size() {
        return;
    }
    var loss = 0.0;
    var weight = 0.0;
    for (var i = result; i < {{ "result + 1u" if reduction == "none" else "indices_size()" }}; i++) {
        let label = label_of(i);
        if label != NOWHERE {
            loss -= log_probability(i, label) * weight_of(label);
            weight += weight_of(label);
        }
    }
    y_set(result, loss{{ " / weight" if reduction == "mean" }});
}

fn log_probability(i: u32, label: u32) -> f32 {
{% if normalises %}
    var sum = 0.0;
    for (var other = 0u; other < params.classes; other++) {
        sum += exp(x_get(class_offset(i, other)));
    }
    return log(exp(x_get(class_offset(i, label))) / sum);
{% else %}
    return x_get(class_offset(i, label));
{% endif %}
}
