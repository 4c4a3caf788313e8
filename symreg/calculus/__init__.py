"""Second stage: a Model becomes a Derivation, whose steps are each verified."""
