{# Boxes in the order of their scores. A row is one class of one batch. #}
#import filter/box_arithmetic.wgsl, lib/real.wgsl
fn box_at(row: u32, place: u32) -> Box {
    return boxes[row / params.classes * params.length + order_get(row * params.length + place).x];
}

// Whether the intersection over the union, with each step rounded as IEEE float32 is, exceeds the threshold.
fn overlaps(a: Box, b: Box) -> bool {
    let low = select(a.low, b.low, each_exceeds(b.low, a.low));
    let high = select(a.high, b.high, each_exceeds(a.high, b.high));
    if !all(each_exceeds(high, low)) {
        return false;
    }
{% if not naive %}
    // The driver's own floats settle all but close calls and extreme sizes.
    let sides = high - low;
    let rough = sides.x * sides.y;
    let margin = rough - params.iou_threshold * (a.area + b.area - rough);
    let is_ordinary = size_is_below(a.area, 0x1p80) & size_is_below(b.area, 0x1p80) & all(sides > vec2(0x1p-20));
    if is_ordinary & (abs(margin) > 0x1p-16 * rough) {
        return margin > 0.0;
    }
{% endif %}
    let intersection = area_between(low, high);
    return exceeds(divide(intersection, subtract(add(a.area, b.area), intersection)), params.iou_threshold);
}

// Whether the tiles before this one have left a box in the running.
fn is_candidate(row: u32, place: u32) -> bool {
    let at = row * params.length + place;
    if params.start > 0u {
        return keep_get(at) == 1u;
    }
    return params.has_score_threshold == 0u || exceeds(scores_get(at), params.score_threshold);
}
