"""Models from other libraries: any object with `fit` and `predict`, or a factory of such objects."""
