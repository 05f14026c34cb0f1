LAYOUTS = {"DFT": ["shape=6x8x2"], "STFT": ["'shape=6x14x1;4' frame_step=3"]}
