LAYOUTS = {
    "NonZero": ["shape=6x45"],
    "Compress": ["shape=6x45 axis=1"],
    "Unique": ["shape=6x9"],
    "NonMaxSuppression": ["shape=1x300x4 max_output_boxes_per_class=200"],
}
