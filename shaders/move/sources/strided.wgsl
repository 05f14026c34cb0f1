// x's view holds the outer axes. A backward stride wraps around, as u32 does.
fn locate(row: u32) -> u32 { return params.start + x_offset(x_indices(row)); }
fn fetch(start: u32, column: u32) -> Item { return x_bits{{ v4 }}(start + column * params.step); }
