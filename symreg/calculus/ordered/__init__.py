"""The calculus of ordered classes, for which P(y ≤ k) = g(cₖ − z)."""
