struct Row {
    start: u32,
    diagonal: i32,
}

fn locate(row: u32) -> Row { return Row(row * params.columns, i32(row % params.height)); }

// Keeps the diagonals from `lowest` to `highest`. With a step of 0, x is one value for them all.
fn fetch(row: Row, column: u32) -> Item {
    let diagonal = i32(column) - row.diagonal;
    if diagonal < params.lowest || diagonal > params.highest {
        return Item();
    }
    return x_bits((row.start + column) * params.step);
}
