"""How a result is judged: the bound that it is held to, and the faults that explain a miss."""
