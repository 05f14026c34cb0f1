LAYOUTS = {
    "NegativeLogLikelihoodLoss": ["shape=6x5 reduction=none", "shape=6x3x20 ignore_index=-1"],
    "SoftmaxCrossEntropyLoss": ["shape=6x5 reduction=none outputs=2", "shape=6x3x20 ignore_index=1"],
}
