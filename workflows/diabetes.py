"""Which measurements predict the progress of diabetes? Least squares over 2,000 random half splits.

The data are the 442 patients of Efron, Hastie, Johnstone and Tibshirani, as scikit-learn ships them.

    python workflows/diabetes.py
"""

from sklearn.datasets import load_diabetes

import biasvar


def compare_inputs(repeats: int = 2000) -> biasvar.Selection:
    x, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    sets = {"all": list(x.columns)}
    sets |= {names: names.split(", ") for names in ("s5, bmi", "s5", "bmi", "s4, s3", "s4", "s3")}
    return biasvar.select(
        x, y, degree=1, inputs=sets | {"none": []}, method="holdout", holdout=0.5, repeats=repeats
    )


if __name__ == "__main__":
    scores = compare_inputs().scores.squeeze(["degree", "lam"])
    print("inputs    test MSE (mean ± sd over splits)")
    for name in scores.inputs.values:
        row = scores.sel(inputs=name)
        print(f"{name:9} {row.held_out_error:.0f} ± {row.held_out_error_sd:.0f}")
