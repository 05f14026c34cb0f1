// Where a tile's matrix starts in x and in y, and where the tile starts in x's matrix.
struct Corner {
    x: u32,
    y: u32,
    top: u32,
    left: u32,
}

fn tile_corner(tile: u32) -> Corner {
    let line = tile / params.tiles_down;
    let matrix = x_indices(line / params.tiles_across);
    return Corner(x_offset(matrix), y_offset(matrix), tile % params.tiles_down * TALL, line % params.tiles_across * WIDE);
}
