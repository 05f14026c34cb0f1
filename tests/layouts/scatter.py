def reductions(dtype):
    return [
        f"shape=9x4 reduction={name}" for name in ["add", "none", "mul", "max", "min"] + ["mean"] * (dtype != "bool")
    ]


LAYOUTS = {"ScatterND": reductions, "ScatterElements": reductions}
