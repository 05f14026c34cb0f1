#import attention/numbers.wgsl, lib/grid.wgsl
// LinearAttention for a run of tokens. Each column of a head's state evolves by itself: it decays, takes in the
// key times the {{ "corrected " if corrects }}value, and answers the queries.
{% if naive %}
// This is the textbook's version: one thread for each column, in plain floats.
{% else %}
// A team of LANES threads shares a column, whose elements have an unbounded exponent.
{% endif %}
{% from "common/teams.wgsl" import team_fold %}
{% set each = "for (var d = lane; d < depth; d += LANES)" %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // A team past the last column gets an empty range. It cannot return: a barrier needs everyone.
    let slot = flat_thread(thread) / LANES;
    let is_live = slot < params.columns;
    let depth = select(0u, params.key_size, is_live);
    let lane = thread.local % LANES;
    let column = min(slot, params.columns - 1u);
    let j = column % params.value_size;
    let head = column / params.value_size % params.heads;
    let batch = column / params.value_size / params.heads;
    let own = column * params.key_size;
    let key_head = head / params.heads_per_key;

    for (var t = params.first; t < params.end; t++) {
        let token = batch * params.length + t;
        let key_first = (token * params.key_heads + key_head) * params.key_size;
{% if decays or corrects %}
        var recalled = Number();
        {{ each }} {
  {% if decays %}
            keep(own + d, multiply(held(own + d), gate(decay_get_at(decay_Indices(token, head, d)))));
  {% endif %}
  {% if corrects %}
            recalled = add(recalled, multiply(held(own + d), number(key_get(key_first + d))));
  {% endif %}
        }
{% endif %}
        var update = number(value_get((token * params.heads + head) * params.value_size + j));
{% if corrects %}
        update = add(update, multiply(team_sum(recalled, thread.local), number(-1.0)));
        update = multiply(update, number(beta_get_at(beta_Indices(token, head))));
{% endif %}
        {{ each }} {
            keep(own + d, add(held(own + d), multiply(number(key_get(key_first + d)), update)));
{% if traces %}
            states_set(((token * params.heads + head) * params.key_size + d) * params.value_size + j, stored(held(own + d)));
{% endif %}
        }
        for (var member = 0u; member < params.group; member++) {
            let query_first = ((token * params.heads + head) / params.heads_per_query * params.group + member) * params.key_size;
            var answer = Number();
            {{ each }} {
                answer = add(answer, multiply(held(own + d), number(query_get(query_first + d))));
            }
            answer = multiply(team_sum(answer, thread.local), number(bitcast<f32>(params.scale.x)));
            if is_live && lane == 0u {
                y_set(((token * params.heads + head) * params.group + member) * params.value_size + j, stored(answer));
            }
        }
    }
}

{{ team_fold("team_sum", "Number", "add(a, b)", lanes, reused=true) -}}
