"""First stage: a catalog name, a model file or a formula becomes a Model."""
