{# The data is [slots, width] and the updates are [count, width]; this finds each update's slot. #}
#import common/indices.wgsl
fn destination(update: u32) -> u32 {
{% if op == "ScatterND" %}
    return tuple_position(update);
{% else %}
    // The binding's view has the data's strides, and 0 on the scattered axis.
    let along = position(update, params.axis_size);
    return select(indices_offset(indices_indices(update)) + along * params.axis_stride, NOWHERE, along == NOWHERE);
{% endif %}
}
