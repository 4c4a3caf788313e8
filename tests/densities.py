"""Densities from textbooks, right and wrong, as the arguments of `resolve`."""

POSITIVE, SHARE = "(0, inf)", "(0, 1)"
NORMAL = "normal_pdf((y - h)/s)/s"


def given(density, labels="real", hypothesis="z", columns=None, params=None, **free):
    """Each further keyword is an estimated parameter, with its range or None."""
    ranges = {name: limits for name, limits in (free | (columns or {})).items() if limits}
    return {
        **{"density": density, "labels": labels, "hypothesis": hypothesis, "params": params},
        **{"estimate": list(free), "columns": list(columns or ()), "ranges": ranges},
    }


def amounts(density, **choices):
    return given(density, "positive", "exp(z)", **choices)


def counts(density, hypothesis="exp(z)", **choices):
    return given(density, "count", hypothesis, **choices)


EVENT = {"event": "binary"}
BINOMIAL = "factorial(n)/(factorial(y)*factorial(n - y))*h^y*(1 - h)^(n - y)"
GAMMA = "(a/h)^a*y^(a - 1)*exp(-a*y/h)/gamma(a)"
WEIBULL = "(k/h*(y/h)^(k - 1))^event*exp(-(y/h)^k)"
LEFT, RIGHT = "normal_cdf((a - h)/s)", "normal_cdf((h - b)/s)"
CODED = {"columns": {"c": "count"}, "s": POSITIVE}

RIGHT_ONES = {
    "laplace": given("exp(-abs(y - h)/b)/(2*b)", b=POSITIVE),
    "cauchy": given("1/(pi*s*(1 + ((y - h)/s)^2))", s=POSITIVE),
    "logistic": given("exp((y - h)/s)/(s*(1 + exp((y - h)/s))^2)", s=POSITIVE),
    "gumbel": given("exp(-(y - h)/s - exp(-(y - h)/s))/s", s=POSITIVE),
    "skew normal": given(f"2*{NORMAL}*normal_cdf(a*(y - h)/s)", s=POSITIVE, a=None),
    "extreme value": given("(1 + c*(y - h))^(-1/c - 1)*exp(-(1 + c*(y - h))^(-1/c))", c=None),
    "narrow": given(NORMAL, params={"s": 1e-5}),
    "wide": given(NORMAL, params={"s": 1e7}),
    "no range": given(NORMAL, s=None),
    "mixture": given(f"w*{NORMAL} + (1 - w)*normal_pdf(y - h - 30)", params={"s": 1e-3}, w=SHARE),
    "parabola": given("3*(1 - ((y - h)/s)^2)/(4*s)", s=POSITIVE),
    "triangle": given("max(0, 1 - abs(y - h)/s)/s", s=POSITIVE),
    "gamma": amounts(GAMMA, a=POSITIVE),
    "steep gamma": amounts(GAMMA, params={"a": 0.01}),
    "narrow gamma": amounts(GAMMA, params={"a": 1e6}),
    "inverse gaussian": amounts("sqrt(k/(2*pi*y^3))*exp(-k*(y - h)^2/(2*h^2*y))", k=POSITIVE),
    "lomax": amounts("a/h*(1 + y/h)^(-a - 1)", params={"a": 0.05}),
    "pareto": amounts("a*h^a/y^(a + 1) if y >= h else 0", a=POSITIVE),
    "generalized pareto": amounts("(1 + c*y/h)^(-1/c - 1)/h", c=None),
    "huge mean": amounts("exp(-y/(h*s))/(h*s)", params={"s": 1e25}),
    "rate": given("h*exp(-h*y)", "nonnegative"),
    "kumaraswamy": given("h*b*y^(h - 1)*(1 - y^h)^(b - 1)", "proportion", "exp(z)", b=POSITIVE),
    "bernoulli": given("h^y*(1 - h)^(1 - y)", "binary", "sigmoid(z)"),
    "poisson, identity": counts("exp(-h)*h^y/factorial(y)", "z"),
    "exposure": counts("exp(-h*t)*(h*t)^y/factorial(y)", columns={"t": None}),
    "geometric": counts("h*(1 - h)^y", "sigmoid(z)"),
    "yule": counts("h*exp(lbeta(y + 1, h + 1))"),
    "truncated": counts("h^y/(factorial(y)*(exp(h) - 1)) if y > 0 else 0"),
    "trials": counts(BINOMIAL, "sigmoid(z)", columns={"n": None}),
    "fixed trials": counts(BINOMIAL, "sigmoid(z)", params={"n": 400}),
    "inflated": counts(
        "w + (1 - w)*exp(-h) if y == 0 else (1 - w)*exp(-h)*h^y/gamma(y + 1)", w=None
    ),
    "top-coded": counts("exp(-h)*h^y if y < 2 else 1 - exp(-h)*(1 + h)"),
    "survival": amounts(WEIBULL, columns=EVENT, k=POSITIVE),
    "flag with no range": amounts(WEIBULL, columns={"event": None}, k=POSITIVE),
    "left-censored": given(
        f"normal_cdf((y - h)/s) if c == 1 else {NORMAL}", columns={"c": "binary"}, s=POSITIVE
    ),
    "cure": amounts("p*h*exp(-h*y) if event == 1 else 1 - p + p*exp(-h*y)", columns=EVENT, p=SHARE),
    "log-logistic": amounts(
        "(b/h*(y/h)^(b - 1)/(1 + (y/h)^b))^event/(1 + (y/h)^b)", columns=EVENT, b=POSITIVE
    ),
    "beta-binomial": counts(
        "gamma(n + 1)/(factorial(y)*factorial(n - y))"
        "*exp(lbeta(y + h*phi, n - y + (1 - h)*phi) - lbeta(h*phi, (1 - h)*phi))",
        "sigmoid(z)",
        columns={"n": "count"},
        phi=POSITIVE,
    ),
    "generalized poisson": counts("h*(h + w*y)^(y - 1)*exp(-h - w*y)/factorial(y)", w=SHARE),
    "rayleigh": amounts("y/h^2*exp(-y^2/(2*h^2))"),
    "hurdle": counts("p if y == 0 else (1 - p)*h^y/(factorial(y)*(exp(h) - 1))", p=SHARE),
    "gompertz": amounts("h*exp(b*y - h/b*(exp(b*y) - 1))", b=POSITIVE),
    "burr": amounts("c*k/h*(y/h)^(c - 1)/(1 + (y/h)^c)^(k + 1)", c=POSITIVE, k=POSITIVE),
    "nakagami": amounts("2*(k/h)^k/gamma(k)*y^(2*k - 1)*exp(-k*y^2/h)", k="[0.5, inf)"),
    "generalized normal": given(
        "beta/(2*alpha*gamma(1/beta))*exp(-(abs(y - h)/alpha)^beta)", alpha=POSITIVE, beta=POSITIVE
    ),
    "asymmetric laplace": given(
        "tau*(1 - tau)/s*exp(-max(tau*(y - h), (tau - 1)*(y - h))/s)", s=POSITIVE, tau=SHARE
    ),
    "gev": given(
        "(1 + xi*(y - h)/s)^(-1/xi - 1)*exp(-(1 + xi*(y - h)/s)^(-1/xi))/s", s=POSITIVE, xi=None
    ),
    "censored counts": counts("h^event*(1 - h)^y", "sigmoid(z)", columns=EVENT),
    "limit": given(f"{NORMAL} if y > a else {LEFT}", "nonnegative", params={"a": 2}, s=POSITIVE),
    "limits": given(
        f"{LEFT} if y <= a else {RIGHT} if y >= b else {NORMAL}",
        columns={"b": None, "a": None},
        s=POSITIVE,
    ),
    "far limits": given(
        f"{LEFT} if y <= a else {RIGHT} if y >= b else {NORMAL}",
        params={"a": 200, "b": 800},
        s=POSITIVE,
    ),
    "far truncation": given(f"{NORMAL}/normal_cdf((h - 100)/s) if y > 100 else 0", s=POSITIVE),
    "rounded normalizer": given(
        f"{NORMAL}/(1 - normal_cdf((9 - h)/s)) if y > 9 else 0", s=POSITIVE
    ),
    "censoring codes": given(
        f"{NORMAL} if c == 0 else normal_cdf((h - y)/s) if c == 1 else normal_cdf((y - h)/s)",
        **CODED,
    ),
    "change of hazard": amounts(
        "h^event*exp(-h*y) if y < 365 else (k*h)^event*exp(-365*h - k*h*(y - 365))",
        columns=EVENT,
        k=POSITIVE,
    ),
}

# Each with a part of the message that refuses it.
WRONG_ONES = {
    "no 1/s": (given("normal_pdf((y - h)/s)", s=POSITIVE), "factor of 1/s "),
    "no 1/s, no range": (given("normal_pdf((y - h)/s)", s=None), "moves with s"),
    "no 1/h": (amounts("exp(-y/h)"), "factor of 1/h "),
    "counts as amounts": (given("exp(-h)*h^y/factorial(y)", "real", "exp(z)"), "--labels count"),
    "amounts as real": (
        given("exp(-y/h)/h", "real", "exp(z)"),
        "is infinite(.|\n)*--labels positive",
    ),
    "no factorial": (counts("exp(-h)*h^y"), "infinite"),
    "no coefficient": (
        counts("h^y*(1 - h)^(n - y)/factorial(n - y)", "sigmoid(z)", columns={"n": "count"}),
        "moves with z",
    ),
    "truncated": (counts("h^y/(factorial(y)*(exp(h) - 1))"), "if y > 0 else 0"),
    "cut off": (given(NORMAL, "positive", s=POSITIVE), "--labels real"),
    "wrong tail": (
        given(f"{NORMAL} if y > 0 else normal_cdf(h/s)", "nonnegative", s=POSITIVE),
        "moves with z",
    ),
    "wrong survival": (
        amounts("exp(-y/h)/h if event == 1 else exp(-y*h)", columns=EVENT),
        "marks censoring",
    ),
    "pole": (amounts("h*exp(-y)/y"), "is infinite"),
    "far tail, wrong sign": (
        given(f"normal_cdf((b - h)/s) if y >= b else {NORMAL}", params={"b": 100}, s=POSITIVE),
        "moves with z",
    ),
    "far tail, no /s": (
        given(f"normal_cdf(h - 1e6) if y >= 1e6 else {NORMAL}", s=POSITIVE),
        "moves with z",
    ),
    "two limits, wrong sign": (
        given(
            f"normal_cdf(-h/s) if y <= 0 else normal_cdf((100 - h)/s) if y >= 100 else {NORMAL}",
            s=POSITIVE,
        ),
        "moves with z",
    ),
    "cut far above": (amounts("exp(-y/h)/h if y < 365 else 0"), "moves with z"),
    "cut far below": (given("normal_pdf(y - h) if y > 100 else 0"), "moves with z"),
    "cut counts": (counts("exp(-h)*h^y/factorial(y) if y <= 50 else 0"), "moves with z"),
    "cut by the labels": (given("normal_pdf(y - h)", "positive", "100 + z"), "--labels real"),
    "one group": (given(f"normal_pdf((y - h)/s) if c == 2 else {NORMAL}", **CODED), "1/s "),
    "late years": (
        given(f"normal_pdf((y - h)/s) if g > 1990 else {NORMAL}", columns={"g": None}, s=POSITIVE),
        "1/s ",
    ),
    "large scales": (given(f"{NORMAL} if s < 50 else {NORMAL}/2", s=POSITIVE), "moves with s"),
    "one censoring code": (
        given(
            f"{NORMAL} if c == 0 else normal_cdf((h - y)/s) if c == 1 else normal_cdf(y - h)",
            **CODED,
        ),
        "c marks censoring",
    ),
    "late survival": (
        amounts(
            "(h*exp(-h*y) if y < 365 else 2*h*exp(365*h - 2*h*y)) if event == 1 else exp(-h*y)",
            columns=EVENT,
        ),
        "moves with z",
    ),
    "interval": (
        given("normal_cdf(u - h) - normal_cdf(y - h) if y < u else 0", columns={"u": None}),
        "is infinite(.|\n)*between y and a column, give minus its log as --loss",
    ),
}
