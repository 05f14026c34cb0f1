fn locate(row: u32) -> u32 { return row; }

// A row of y is that row of each input in turn.
fn fetch(row: u32, column: u32) -> Item {
{% for k in range(inputs - 1) %}
    if column < starts_at({{ k + 1 }}u) {
        return x{{ k }}_bits{{ v4 }}(row * widths_at({{ k }}u) + column - starts_at({{ k }}u));
    }
{% endfor %}
    return x{{ inputs - 1 }}_bits{{ v4 }}(row * widths_at({{ inputs - 1 }}u) + column - starts_at({{ inputs - 1 }}u));
}
