"""Third stage: derived formulas become kernels that are accurate in float64."""
