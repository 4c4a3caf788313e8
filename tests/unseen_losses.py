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

# These put the rules under more strain.
HARDER = {
    "poisson_deviance": loss("2*(y*log(y/h) - (y - h))", "exp(z)", "positive"),
    "poisson_deviance_with_zeros": loss(
        "2*((y*log(y/h) if y>0 else 0) - (y - h))", "exp(z)", "nonnegative"
    ),
    "squared_log": loss("(log1p(h)-log1p(y))^2/2", "exp(z)", "nonnegative"),
    "exponential_least_squares": loss("(y-h)^2", "exp(z)"),
    "smooth_quantile": loss("tau*(y-z)+a*log(1+exp(-(y-z)/a))", tau=0.3, a=0.5),
    "charbonnier": loss("sqrt((z-y)^2+eps^2)-eps", eps=0.01),
    "power": loss("abs(z-y)^p/p", p=1.5),
    "cosh": loss("cosh(z-y)-1"),
    "x_tanh": loss("(z-y)*tanh(z-y)"),
    "x_sigmoid": loss("2*(z-y)*sigmoid(z-y)-(z-y)"),
    "integrated_atan": loss("(z-y)*atan(z-y)-log(1+(z-y)^2)/2"),
    "integrated_erf": loss("(z-y)*erf(z-y)+(exp(-(z-y)^2)-1)/sqrt(pi)"),
    "normal_crps": loss(
        "(z-y)*(2*normal_cdf((z-y)/s)-1)+s*(2*exp(-((z-y)/s)^2/2)/sqrt(2*pi)-1/sqrt(pi))", s=1.0
    ),
    "poly1": loss(
        "-(y*log(h)+(1-y)*log(1-h))+e*(1-(y*h+(1-y)*(1-h)))", "sigmoid(z)", "binary", e=1
    ),
    "scobit": link("sigmoid(z)^a", a=2),
    "zero_inflated_poisson": loss(
        "-log(p+(1-p)*exp(-h)) if y==0 else h-y*log(h)-log(1-p)", "exp(z)", "nonnegative", p=0.2
    ),
    "weibull": loss("(y/h)^k+k*log(h)", "exp(z)", "positive", k=1.5),
    "log_logistic": loss("2*log(1+(y/h)^b)+b*log(h/y)", "exp(z)", "positive", b=2),
    "hellinger": loss("(sqrt(h)-sqrt(y))^2+(sqrt(1-h)-sqrt(1-y))^2", "sigmoid(z)", "unit"),
    "smooth_hinge": loss("softplus(k*(1-(2*y-1)*z))/k", labels="binary", k=5),
    "modified_huber": loss(
        "max(0,1-(2*y-1)*z)^2 if (2*y-1)*z>=-1 else -4*(2*y-1)*z", labels="binary"
    ),
    "epsilon_insensitive": loss("max(0,abs(z-y)-e)", e=0.1),
    "identity_poisson": loss("z-y*log(z)", labels="nonnegative"),
    "laplace_link": link("exp(z)/2 if z<0 else 1-exp(-z)/2"),
    "softsign_link": link("(1+z/(1+abs(z)))/2"),
    "probit_by_erf": link("(1+erf(z/sqrt(2)))/2"),
    "focal_probit": loss("-y*(1-h)^g*log(h)-(1-y)*h^g*log(1-h)", "normal_cdf(z)", "binary", g=2),
    "fractional_probit": {**link("normal_cdf(z)"), "labels": "unit"},
    "fractional_cloglog": {**link("1-exp(-exp(z))"), "labels": "unit"},
    "contaminated_normal": loss("-log((1-e)*exp(-(z-y)^2/2)+e/3*exp(-(z-y)^2/18))", e=0.1),
    "logistic_by_softplus": loss("softplus(z)-y*z", labels="unit"),
    "continuous_bernoulli": loss("log((exp(z)-1)/z)-y*z", labels="unit"),
    "negative_binomial_2": loss("-y*log(a*h/(1+a*h))+log(1+a*h)/a", "exp(z)", "nonnegative", a=0.5),
    "box_cox": loss("((h^l-1)/l-(y^l-1)/l)^2", "exp(z)", "positive", l=0.5),
    "guessing_link": link("c+(1-c)*sigmoid(z)", c=0.2),
    "skew_normal": loss("(y-z)^2/2-log(normal_cdf(a*(y-z)))", a=2),
    "interval_normal": loss("-log(normal_cdf(y+1/2-z)-normal_cdf(y-1/2-z))"),
    "interval_logistic": loss("-log(sigmoid(y+1-z)-sigmoid(y-z))"),
    "absolute_percentage": loss("abs(y-h)/y", "exp(z)", "positive"),
    "alpha_loss": loss("a/(a-1)*(1-sigmoid((2*y-1)*z)^(1-1/a))", labels="binary", a=2),
    "softplus_gamma": loss("y/h+log(h)", "softplus(z)", "positive"),
    "integrated_asinh": loss("(z-y)*log((z-y)+sqrt(1+(z-y)^2))-sqrt(1+(z-y)^2)+1"),
    "base_two_logistic": loss("log(1+2^(-(2*y-1)*z))/log(2)", labels="binary"),
}

SPELLINGS = ("1/(1+exp(-z))", "exp(z)/(1+exp(z))", "(1 + tanh(z/2))/2", "1 - 1/(1 + exp(z))")


def _density(density, labels="real", hypothesis="z", columns=None, **free):
    """Each further keyword is an estimated parameter, with its range or None."""
    ranges = {name: limits for name, limits in (free | (columns or {})).items() if limits}
    choices = {"density": density, "labels": labels, "hypothesis": hypothesis, "ranges": ranges}
    return choices | {"estimate": list(free), "columns": list(columns or ())}


_ABOVE_0, _AMOUNT, _COUNT = "(0, inf)", ("positive", "exp(z)"), ("count", "exp(z)")
_NEGATIVE_BINOMIAL = "gamma(y + k)/(gamma(k)*factorial(y))*(k/(k + h))^k*(h/(k + h))^y"
_GEV = "(1 + c*(y - h)/s)"

LIKELIHOODS = {
    "gamma": _density("(a/h)^a*y^(a - 1)*exp(-a*y/h)/gamma(a)", *_AMOUNT, a=_ABOVE_0),
    "inverse gaussian": _density(
        "sqrt(k/(2*pi*y^3))*exp(-k*(y - h)^2/(2*h^2*y))", *_AMOUNT, k=_ABOVE_0
    ),
    "gumbel": _density("exp(-(y - h)/s - exp(-(y - h)/s))/s", s=_ABOVE_0),
    "logistic": _density("exp((y - h)/s)/(s*(1 + exp((y - h)/s))^2)", s=_ABOVE_0),
    "log-logistic": _density(
        "(b/h*(y/h)^(b - 1)/(1 + (y/h)^b))^event/(1 + (y/h)^b)",
        *_AMOUNT,
        {"event": "binary"},
        b=_ABOVE_0,
    ),
    "beta-binomial": _density(
        "factorial(n)/(factorial(y)*factorial(n - y))"
        "*exp(lbeta(y + h*p, n - y + (1 - h)*p) - lbeta(h*p, (1 - h)*p))",
        "count",
        "sigmoid(z)",
        {"n": "count"},
        p=_ABOVE_0,
    ),
    "generalized poisson": _density(
        "h*(h + a*y)^(y - 1)*exp(-h - a*y)/factorial(y)", *_COUNT, a="(0, 1)"
    ),
    "skew normal": _density(
        "2*normal_pdf((y - h)/s)/s*normal_cdf(a*(y - h)/s)", s=_ABOVE_0, a=None
    ),
    "lomax": _density("a/h*(1 + y/h)^(-a - 1)", *_AMOUNT, a=_ABOVE_0),
    "kumaraswamy": _density("h*b*y^(h - 1)*(1 - y^h)^(b - 1)", "proportion", "exp(z)", b=_ABOVE_0),
    "truncated negative binomial": _density(
        f"{_NEGATIVE_BINOMIAL}/(1 - (k/(k + h))^k) if y > 0 else 0", *_COUNT, k=_ABOVE_0
    ),
    "gev": _density(f"{_GEV}^(-1/c - 1)*exp(-{_GEV}^(-1/c))/s", s=_ABOVE_0, c=None),
    "nakagami": _density("2*(a/h)^a*y^(2*a - 1)*exp(-a*y^2/h)/gamma(a)", *_AMOUNT, a=_ABOVE_0),
    "nb1": _density(
        "gamma(y + h/a)/(gamma(h/a)*factorial(y))*(1 + a)^(-h/a)*(a/(1 + a))^y", *_COUNT, a=_ABOVE_0
    ),
    "generalized normal": _density(
        "b/(2*s*gamma(1/b))*exp(-(abs(y - h)/s)^b)", s=_ABOVE_0, b="(1, inf)"
    ),
    "burr": _density(
        "c*k/h*(y/h)^(c - 1)*(1 + (y/h)^c)^(-k - 1)", *_AMOUNT, c=_ABOVE_0, k=_ABOVE_0
    ),
    "gompertz": _density("h*exp(b*y - h*(exp(b*y) - 1)/b)", *_AMOUNT, b=_ABOVE_0),
    "contaminated normal": _density(
        "(1 - w)*normal_pdf((y - h)/s)/s + w*normal_pdf((y - h)/(3*s))/(3*s)",
        s=_ABOVE_0,
        w="(0, 1)",
    ),
    "inverse gamma": _density("h^a*y^(-a - 1)*exp(-h/y)/gamma(a)", *_AMOUNT, a=_ABOVE_0),
    "frechet": _density("a/h*(y/h)^(-1 - a)*exp(-(y/h)^(-a))", *_AMOUNT, a=_ABOVE_0),
    "birnbaum-saunders": _density(
        "(sqrt(y/h) + sqrt(h/y))/(2*a*y)*normal_pdf((sqrt(y/h) - sqrt(h/y))/a)",
        *_AMOUNT,
        a=_ABOVE_0,
    ),
    "beta prime": _density(
        "gamma(a + b)/(gamma(a)*gamma(b)*h)*(y/h)^(a - 1)*(1 + y/h)^(-a - b)",
        *_AMOUNT,
        a=_ABOVE_0,
        b=_ABOVE_0,
    ),
    "generalized gamma": _density(
        "p/h^d*y^(d - 1)*exp(-(y/h)^p)/gamma(d/p)", *_AMOUNT, d=_ABOVE_0, p=_ABOVE_0
    ),
    "ex-gaussian": _density(
        "r/2*exp(r/2*(2*h + r*s^2 - 2*y))*erfc((h + r*s^2 - y)/(sqrt(2)*s))", s=_ABOVE_0, r=_ABOVE_0
    ),
    "hyperbolic secant": _density("1/(2*s*cosh(pi*(y - h)/(2*s)))", s=_ABOVE_0),
    "exponentiated weibull": _density(
        "a*k/h*(y/h)^(k - 1)*(1 - exp(-(y/h)^k))^(a - 1)*exp(-(y/h)^k)",
        *_AMOUNT,
        a=_ABOVE_0,
        k=_ABOVE_0,
    ),
    "logarithmic": _density("-h^y/(y*log(1 - h)) if y > 0 else 0", "count", "sigmoid(z)"),
    "truncated normal": _density(
        "normal_pdf((y - h)/s)/(s*normal_cdf(h/s))", "positive", s=_ABOVE_0
    ),
}
