LAYOUTS = {
    "MatMul": ["shape=2x35x19;19x33", "shape=36x40;40x44"],
    "Einsum": ["shape=9x10;10x11;11x12 equation=ij,jk,kl->li", "shape=5x5x7 equation=iij->j"],
}
