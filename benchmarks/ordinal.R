# Each line of input names a peer, a link, a folder of data and a deadline. The answer is the
# seconds that the fit took and its log-likelihood, or two NaNs.
fits <- list(
  # clm.fit takes a ready matrix, so no formula is read.
  clm = function(x, y, link) {
    design <- cbind(`(Intercept)` = 1, x)
    control <- list(convergence = "silent")
    function() ordinal::clm.fit(y, design, link = link, control = control)$logLik
  },
  polr = function(x, y, link) {
    method <- if (link == "logit") "logistic" else link
    function() -MASS::polr(y ~ x, method = method, model = FALSE)$deviance / 2
  }
)

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  words <- strsplit(request, "\t")[[1]]
  paths <- file.path(words[3], c("X", "y"))
  data <- lapply(paths, function(path) readBin(path, "double", file.size(path) / 8))
  x <- matrix(data[[1]], nrow = length(data[[2]]))
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  fit <- fits[[words[1]]](x, factor(data[[2]]), words[2])
  loadNamespace("ordinal")
  answer <- tryCatch({
    setTimeLimit(elapsed = as.numeric(words[4]), transient = TRUE)
    start <- Sys.time()
    loglik <- suppressWarnings(fit())
    c(as.numeric(Sys.time() - start, units = "secs"), loglik)
  }, error = function(error) c(NaN, NaN), finally = setTimeLimit())
  cat(sprintf("%.17g", answer), "\n")
}
