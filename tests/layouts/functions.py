LAYOUTS = {
    "Pow": ["shape=7x9", "'shape=5x8;8'"],
    "Gelu": ["shape=7x9", "shape=7x9 approximate=tanh"],
}
