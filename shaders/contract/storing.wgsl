{# How a tile's sums become outputs, four columns at a time. They lie COLUMN_GAP apart. #}
#import contract/axes.wgsl, contract/finish.wgsl, contract/numbers.wgsl
// Four columns: how many of them exist, and their offsets in y and in the bias.
struct Columns {
    count: u32,
    y: vec4<u32>,
    c: vec4<u32>,
}

fn columns_from(first: u32) -> Columns {
{% for j in range(4) %}
    let at{{ j }} = columns_offsets(min(first + {{ j }}u * COLUMN_GAP, params.N - 1u));
{% endfor %}
    let count = (params.N - min(first, params.N) + COLUMN_GAP - 1u) / COLUMN_GAP;
    return Columns(count, vec4(at0.z, at1.z, at2.z, at3.z), vec4(at0.w, at1.w, at2.w, at3.w));
}

fn store_vec4(origin: vec4<u32>, row: u32, columns: Columns, sums: Vec4) {
    if row < params.M && columns.count > 0u {
        let at = origin + rows_offsets(row);
        let results = finish_vec4(sums, at.w + columns.c);
{% if "y" in vec4s %}
        y_set4((at.z + columns.y.x) / 4u, results);
{% elif unrolled %}
  {% for lane in "xyzw" %}
        if columns.count > {{ loop.index0 }}u { y_set(at.z + columns.y.{{ lane }}, results.{{ lane }}); }
  {% endfor %}
{% else %}
        for (var j = 0u; j < min(columns.count, 4u); j++) {
            y_set(at.z + columns.y[j], results[j]);
        }
{% endif %}
    }
}
