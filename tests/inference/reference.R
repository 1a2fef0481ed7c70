# Writes reference.json, which test_against_r.py reads. Run it in this folder: Rscript reference.R
suppressMessages({library(survey); library(brglm2); library(mitools); library(jsonlite)})

d <- read.csv("../../src/multilogit/data/examples_data/mroz.csv")
i <- seq_len(nrow(d)) - 1
d$stratum <- i %% 7
d$psu <- (i %/% 7) %% 4
d$lonely <- ifelse(d$stratum < 2, 0, d$psu)
d$w <- 1 + (i * 7) %% 11 / 4
d$rate <- (d$stratum + 1) / 10
d$count <- 5 + 3 * d$stratum
d$status <- factor(d$lfstatus, ordered = TRUE)
tight <- list(epsilon = 1e-14, maxit = 200)
formula <- inlf ~ age + educ + kidslt6

described <- function(fit) list(b = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
logit <- function(design) described(svyglm(formula, design, family = quasibinomial, control = tight))
design <- function(ids = ~psu, ...) svydesign(ids, strata = ~stratum, weights = ~w, data = d, nest = TRUE, ...)
lonely <- function(rule) {
  options(survey.lonely.psu = rule)
  logit(design(~lonely))
}
linearised <- list(
  plain = logit(design()), rows = logit(design(~1)),
  rate = logit(design(fpc = ~rate)), count = logit(design(fpc = ~count)),
  subpop = logit(subset(design(), city == 1)), subpop_rows = logit(subset(design(~1), city == 1)),
  certainty = lonely("certainty"), scaled = lonely("average"), centered = lonely("adjust")
)

columns <- sapply(1:8, function(r) d$w * (0.5 + (i * r + i %/% 9) %% 13 / 12))
replicated <- function(...) {
  logit(svrepdesign(data = d, repweights = columns, weights = ~w, combined.weights = TRUE, mse = TRUE, ...))
}
replicates <- list(
  brr = replicated(type = "BRR"), fay = replicated(type = "Fay", rho = 0.3),
  jk1 = replicated(type = "JK1", scale = 7 / 8), sdr = replicated(type = "successive-difference"),
  jkn = replicated(type = "JKn", scale = 1, rscales = rep(c(2 / 3, 4 / 5), c(3, 5))),
  bootstrap = replicated(type = "other", scale = 1 / 8, rscales = 1)
)

few <- d[i %% 12 == 0, ]
few$split <- as.numeric(few$educ > 12)
few$thirds <- (few$age > 38) + (few$age > 47)
few$rare <- as.numeric(few$lfstatus == 0 & few$age > 45)
binary <- function(f) described(glm(f, binomial, few, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 2000))
multinomial <- function(f) {
  fit <- brmultinom(f, few, type = "AS_mean", epsilon = 1e-12, maxit = 5000)
  list(b = c(t(coef(fit))), se = unname(sqrt(diag(vcov(fit)))))
}
firth <- list(
  "inlf ~ age + educ" = binary(inlf ~ age + educ), "split ~ age + educ" = binary(split ~ age + educ),
  "lfstatus ~ age + educ" = multinomial(factor(lfstatus) ~ age + educ),
  "lfstatus ~ educ + rare" = multinomial(factor(lfstatus) ~ educ + rare),
  "thirds ~ age" = multinomial(factor(thirds) ~ age)
)

fits <- lapply(1:4, function(m) {
  d$educ <- ifelse(i %% 3 == 0, 8 + (i * m + m) %% 9, d$educ)
  glm(formula, binomial, d, control = tight)
})
pooled <- MIcombine(fits)

versions <- sapply(c("base", "survey", "brglm2", "mitools"), function(p) as.character(packageVersion(p)), simplify = FALSE)
results <- list(versions = versions, linearised = linearised, replicates = replicates, firth = firth,
                pooled = c(described(pooled), list(df = unname(pooled$df), fmi = unname(pooled$missinfo))))
write_json(results, "reference.json", digits = I(12), auto_unbox = TRUE, pretty = TRUE)
