# Each line of input names a model, a folder of data and a deadline. The answer is the seconds
# that the fit took and its log-likelihood, or two NaNs.
suppressMessages({
  library(MASS)
  library(pscl)
  library(survival)
})

# survreg.fit takes a ready matrix, and leaves the logarithm of the times to its caller.
censored <- function(x, y, status, distribution, jacobian = 0) {
  design <- cbind(1, x)
  response <- cbind(y, status)
  function() {
    fit <- survreg.fit(design, response, NULL, numeric(length(y)), NULL, survreg.control(),
                       survreg.distributions[[distribution]], scale = 0, nstrat = 1, strata = 0)
    fit$loglik[2] + jacobian
  }
}

inflated <- function(x, y, varied, distribution) {
  formula <- if (varied) y ~ x | x else y ~ x | 1
  function() zeroinfl(formula, dist = distribution, hessian = FALSE, model = FALSE)$loglik
}

prepared <- function(model, varied, x, y, event) {
  switch(model,
    negative_binomial = function() glm.nb(y ~ x, model = FALSE)$twologlik / 2,
    tobit = censored(x, y, ifelse(y > 0, 1, 2), "gaussian"),
    weibull = censored(x, log(y), event, "extreme", -sum(event * log(y))),
    lognormal = censored(x, log(y), event, "gaussian", -sum(event * log(y))),
    zero_inflated_poisson = inflated(x, y, varied, "poisson"),
    zero_inflated_negative_binomial = inflated(x, y, varied, "negbin")
  )
}

timed <- function(fit, deadline) {
  on.exit(setTimeLimit())
  setTimeLimit(elapsed = deadline)
  start <- Sys.time()
  loglik <- suppressWarnings(fit())
  c(as.numeric(Sys.time() - start, units = "secs"), loglik)
}

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  words <- strsplit(request, "\t")[[1]]
  read <- function(name) {
    path <- file.path(words[3], name)
    readBin(path, "double", file.size(path) / 8)
  }
  y <- read("y")
  fit <- prepared(words[1], words[2] == "True", matrix(read("X"), nrow = length(y)), y, read("event"))
  answer <- tryCatch(timed(fit, as.numeric(words[4])), error = function(error) {
    if (!grepl("time limit", conditionMessage(error))) message(conditionMessage(error))
    c(NaN, NaN)
  })
  cat(sprintf("%.17g", answer), "\n")
}
