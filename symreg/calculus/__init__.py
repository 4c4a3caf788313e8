"""A model's derivatives, and the facts about its domain and shape that can be proved."""
