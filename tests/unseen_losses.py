"""Losses from the literature that the catalog does not hold: name -> choices for symreg."""

CROSS_ENTROPY = "-(y*log(h) + (1 - y)*log(1 - h))"


def link(hypothesis, **params):
    return {"loss": CROSS_ENTROPY, "hypothesis": hypothesis, "labels": "binary", "params": params}


def loss(formula, hypothesis="z", labels="real", **params):
    return {"loss": formula, "hypothesis": hypothesis, "labels": labels, "params": params}


UNSEEN = {
    "cauchit": link("1/2 + atan(z)/pi"),
    "loglog": link("exp(-exp(-z))"),
    "aranda_ordaz": link("1 - (1 + a*exp(z))^(-1/a)", a=0.5),
    "algebraic_link": link("1/2 + z/(2*sqrt(1 + z^2))"),
    "brier": loss("(h - y)^2", "sigmoid(z)", "unit"),
    "exponential": loss("exp(-(2*y - 1)*z)", labels="binary"),
    "savage": loss("1/(1 + exp(2*(2*y - 1)*z))^2", labels="binary"),
    "tangent": loss("(2*atan((2*y - 1)*z) - 1)^2", labels="binary"),
    "generalized_cross_entropy": loss(
        "(1 - (y*h + (1 - y)*(1 - h))^q)/q", "sigmoid(z)", "binary", q=0.7
    ),
    "welsch": loss("c^2/2*(1 - exp(-((z - y)/c)^2))", c=2.985),
    "geman_mcclure": loss("(z - y)^2/2/(1 + (z - y)^2)"),
    "tukey": loss("c^2/6*(1 - (1 - ((z - y)/c)^2)^3) if abs(z - y) <= c else c^2/6", c=4.685),
    "barron": loss("abs(a - 2)/a*((((z - y)/c)^2/abs(a - 2) + 1)^(a/2) - 1)", a=1, c=1),
    "student_t": loss("(nu + 1)/2*log(1 + (y - z)^2/nu)", nu=4),
    "logistic_errors": loss("(y - z) + 2*log(1 + exp(z - y)) - log(4)"),
    "gumbel": loss("(y - z) + exp(z - y)"),
    "inverse_gaussian": loss("(y - h)^2/(2*y*h^2)", "exp(z)", "positive"),
    "softplus_poisson": loss("h - y*log(h)", "log(1 + exp(z))", "nonnegative"),
    "truncated_poisson": loss("h - y*log(h) + log(1 - exp(-h))", "exp(z)", "positive"),
    "gamma_deviance": loss("2*(log(h/y) + y/h - 1)", "exp(z)", "positive"),
}

SPELLINGS = ("1/(1+exp(-z))", "exp(z)/(1+exp(z))", "(1 + tanh(z/2))/2", "1 - 1/(1 + exp(z))")
