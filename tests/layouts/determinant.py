LAYOUTS = {"Det": ["shape=12x4x4"]}
