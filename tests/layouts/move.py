# A transposition runs in each of its kernels only if both sides are multiples of 4.
LAYOUTS = {
    "Transpose": ["shape=12x20"],
    "DepthToSpace": ["shape=1x16x1x4 blocksize=4"],
    "SpaceToDepth": ["shape=1x1x4x16 blocksize=4"],
}
