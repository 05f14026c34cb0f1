LAYOUTS = {"TopK": ["shape=6x1100 k=20", "shape=2x70x3 axis=1 k=9 largest=0"]}
