#import recurrent/activations.wgsl, recurrent/time.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// One time step of {{ op }}, one thread for each unit. The state is [directions, batch, units].
// `from_input` holds x W' + Wb for a span of steps, and `from_state` holds h R' + Rb for this one.
// The same dispatch serves every step of the span, so each unit counts its own steps in `clock`.

const WORKGROUP = {{ workgroup }}u;

struct Unit {
    direction: u32,
    index: u32,
    input_at: u32,
    state_at: u32,
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= hidden_size() {
        return;
    }
    let place = hidden_indices(i);
    let step = clock_get(i);
{% if not resets %}
    clock_set(i, step + 1u);
{% endif %}
    let output = y_Indices(time_of(step, place[0], place[1]), place[0], place[1], place[2]);
    if step >= lengths_get(place[1]) {
        y_set_at(output, Real());
        return;
    }
    let row = (place[0] * params.span + step - params.first_step) * y_shape(2u) + place[1];
    let width = {{ gates }}u * y_shape(3u);
    let unit = Unit(place[0], place[2], row * width + place[2], i / y_shape(3u) * width + place[2]);
{% if resets %}
    // Only the reset gate: the candidate's product with R needs all of r * h first.
    cell_set(i, times(f(unit, gate(unit, 1u)), hidden_get(i)));
{% else %}
    let state = next_state(unit, i);
    hidden_set(i, state);
    y_set_at(output, state);
{% endif %}
}

{% if op == "RNN" %}
fn next_state(unit: Unit, i: u32) -> Real { return f(unit, gate(unit, 0u)); }
{% elif op == "GRU" and not resets %}
fn next_state(unit: Unit, i: u32) -> Real {
    let update = f(unit, gate(unit, 0u));
  {% if linear_before_reset %}
    let reset = f(unit, gate(unit, 1u));
    let candidate = g(unit, wide_add(input_part(unit, 2u), wide_multiply(widen(reset), state_part(unit, 2u))));
  {% else %}
    let candidate = g(unit, gate(unit, 2u));
  {% endif %}
    return narrow(wide_add(product(1.0 - update, candidate), product(update, hidden_get(i))));
}
{% elif op == "LSTM" %}
fn next_state(unit: Unit, i: u32) -> Real {
    let before = cell_get(i);
    let input = f(unit, peeping(unit, 0u, before));
    let forget = select(f(unit, peeping(unit, 2u, before)), 1.0 - input, params.couples != 0u);
    let after = narrow(wide_add(product(forget, before), product(input, g(unit, gate(unit, 3u)))));
    cell_set(i, after);
    return times(f(unit, peeping(unit, 1u, after)), h(unit, after));
}

fn peeping(unit: Unit, k: u32, memory: Real) -> Wide {
    if params.peeps == 0u {
        return gate(unit, k);
    }
    let weight = peepholes_get((3u * unit.direction + k) * y_shape(3u) + unit.index);
    return wide_add(gate(unit, k), product(weight, memory));
}
{% endif %}

fn input_part(unit: Unit, k: u32) -> Wide { return from_input[unit.input_at + k * y_shape(3u)]; }
fn state_part(unit: Unit, k: u32) -> Wide { return from_state[unit.state_at + k * y_shape(3u)]; }
fn gate(unit: Unit, k: u32) -> Wide { return wide_add(input_part(unit, k), state_part(unit, k)); }
{% for names in activations %}

  {% if loop.index < 3 %}
fn {{ "fg"[loop.index0] }}(unit: Unit, sum: Wide) -> Real {
    let x = clipped(narrow(sum));
  {% else %}
fn h(unit: Unit, x: Real) -> Real {
  {% endif %}
    let slot = unit.direction * {{ activations | length }}u + {{ loop.index0 }}u;
  {% if names[0] != names[-1] %}
    if unit.direction == 1u {
        return {{ names[1] }}(x, Real(alphas_at(slot)), Real(betas_at(slot)));
    }
  {% endif %}
    return {{ names[0] }}(x, Real(alphas_at(slot)), Real(betas_at(slot)));
}
{% endfor %}
