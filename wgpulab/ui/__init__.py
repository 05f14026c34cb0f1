"""How results look in a notebook, and the widgets."""
