LAYOUTS = {
    "CumSum": ["shape=6x2100 axis=1", "shape=2x300x5 axis=1 reverse=1 exclusive=1"],
    "CumProd": ["shape=6x2100 axis=1 reverse=1 exclusive=1"],
    "LogCumSumExp": ["shape=6x2100 axis=1"],
}
