# Fits one problem for each threshold on standard input, and answers with the seconds it took.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
read <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y")
x <- matrix(read("X"), nrow = length(y))
lambda <- read("lambda")
glmnet.control(fdev = 0, devmax = 1) # so that no path ends early
requests <- file("stdin", "r")
cat("ready\n")
while (length(threshold <- readLines(requests, 1))) {
  start <- Sys.time()
  fit <- glmnet(x, y, arguments[2], alpha = as.numeric(arguments[3]), lambda = lambda,
                standardize = FALSE, thresh = as.numeric(threshold), maxit = 1e7)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.vector(as.matrix(coef(fit))), file.path(folder, "thetas"))
  cat(seconds, "\n")
}
