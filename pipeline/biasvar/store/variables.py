"""Every variable of the Dataset: what it means, and which dimensions it has beyond the grid's."""

_ERRORS = {
    "bias2": "squared bias",
    "bias2_plus_noise": "squared bias plus noise variance",
    "variance": "variance of the fit",
    "risk": "mean squared distance to the noiseless truth",
    "expected_error": "expected squared error on new labels",
    "train_error": "mean squared error on the training labels",
    "test_error": "mean squared error on the test labels",
}

VARIABLES: dict[str, tuple[str, tuple[str, ...]]] = {
    **{
        name + suffix: (prefix + meaning, ())
        for name, meaning in _ERRORS.items()
        for suffix, prefix in (("", ""), ("_sem", "standard error of the "))
    },
    "noise": ("noise variance", ()),
    "risk_median": ("median risk of the kept replicates", ()),
    "heavy_tail": ("a few replicates dominate the mean", ()),
    "n_replicates": ("replicates run", ()),
    "n_failed": ("fits that failed", ()),
    "n_rank_deficient": ("fits with rank below min(m, p)", ()),
    "n_inaccurate": ("fits estimated to keep fewer than 6 digits", ()),
    "replicate_risk": ("risk of one replicate", ("replicate",)),
    "replicate_train_error": ("training error of one replicate", ("replicate",)),
    "replicate_test_error": ("test error of one replicate", ("replicate",)),
    "curve_mean": ("mean fit", ("x",)),
    "curve_variance": ("pointwise variance of the fit", ("x",)),
    "coef_mean": ("mean coefficient", ("term",)),
    "coef_sem": ("standard error of the mean coefficient", ("term",)),
    "replicate_coef": ("coefficient of one replicate", ("term", "replicate")),
    "weight_norm": ("mean Euclidean norm of the coefficients", ()),
    "variance_design": ("variance that noiseless labels would leave", ()),
    "variance_noise": ("variance due to label noise", ()),
    "integration_error": ("mean of |truth - fit| to the power of the order", ("order",)),
    "theory_bias2": ("squared bias in closed form", ()),
    "theory_variance": ("variance in closed form", ()),
}

COORDINATES = {
    "degree": "degree",
    "lam": "penalty strength",
    "sample_size": "sample size",
    "n_params": "number of parameters",
    "replicate": "replicate",
    "x": "input",
    "term": "term (0 is the constant)",
    "term_name": "name of the term",
    "order": "order of the integration error",
    "input": "input column",
}

FOR_TABLES = {"bias2": "bias2_plus_noise", "bias2_sem": "bias2_plus_noise_sem"}
"""One data set cannot separate bias from noise, so a table's results are renamed, or left out:"""

NOT_FOR_TABLES = {"noise", "risk", "risk_sem", "risk_median", "replicate_risk"}
