#import lib/grid.wgsl, lib/naive_values.wgsl
// {{ op }} as a textbook has it: one thread for each row, plain compares and WGSL's built-ins.
{% set largest = op not in ("ArgMin", "ReduceMin") %}
{% set each = "for (var k = 0u; k < params.length; k++)" %}

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let row = flat_thread(thread);
    if row >= params.rows {
        return;
    }
    let stride = params.inner;
    let base = row / stride * params.length * stride + row % stride;

{% if op in ("Hardmax", "ArgMax", "ArgMin") %}
    var best = load(base);
    var winner = 0u;
    for (var k = 1u; k < params.length; k++) {
        let value = load(base + k * stride);
        if value {{ ">" if largest else "<" }}{{ "=" if last }} best {
            best = value;
            winner = k;
        }
    }
  {% if op == "Hardmax" %}
    {{ each }} {
        store(base + k * stride, select(0.0, 1.0, k == winner));
    }
  {% else %}
    y_set(row, vec2(winner, 0u));
  {% endif %}
{% elif op in ("Softmax", "LogSoftmax") %}
    var sum = 0.0;
    {{ each }} {
        sum += exp(load(base + k * stride));
    }
    {{ each }} {
        let share = exp(load(base + k * stride)) / sum;
        store(base + k * stride, {{ "share" if op == "Softmax" else "log(share)" }});
    }
{% elif op in ("ReduceMax", "ReduceMin") %}
    var best = load(base);
    for (var k = 1u; k < params.length; k++) {
        best = {{ "max" if largest else "min" }}(best, load(base + k * stride));
    }
    store(row, best);
{% else %}
    var total = {{ "0.0" if op == "ReduceLogSumExp" else "Value(1)" if op == "ReduceProd" else "Value(0)" }};
    {{ each }} {
        let value = load(base + k * stride);
        total {{ {
            "ReduceProd": "*= value",
            "ReduceL1": "+= abs(value)",
            "ReduceL2": "+= value * value",
            "ReduceSumSquare": "+= value * value",
            "ReduceLogSumExp": "+= exp(f32(value))",
        }.get(op, "+= value") }};
    }
    store(row, {{ {
        "ReduceMean": "total / Value(params.length)",
        "ReduceL2": "Value(sqrt(f32(total)))",
        "ReduceLogSum": "Value(log(f32(total)))",
        "ReduceLogSumExp": "Value(log(total))",
    }.get(op, "total") }});
{% endif %}
}

fn load(i: u32) -> Value { return to_value(x_get(i)); }
{% if not op.startswith("Arg") %}
fn store(i: u32, value: Value) { y_set(i, from_value(value)); }
{% endif %}
