"""What an op is: its identity, schema, samples and cost, and a Node that applies it."""
