LAYOUTS = {
    "RNN": ["shape=3x6x4 direction=bidirectional"],
    "GRU": lambda dtype: [f"shape=2x6x4 direction=reverse linear_before_reset={int(dtype != 'float32')}"],
    "LSTM": ["shape=6x2x4 layout=1"],
}
