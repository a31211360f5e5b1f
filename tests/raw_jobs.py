"""Jobs whose inputs are no table. As a program, it runs one of them on Dask: JOB ROWS STORE."""

import sys

import numpy as np
from scipy import sparse as scipy_sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import biasvar


def text(rows):
    rng = np.random.default_rng(0)
    numbers = rng.integers(50, size=(rows, 12))
    texts = [" ".join(f"word{number}" for number in row) for row in numbers]
    return lambda: make_pipeline(TfidfVectorizer(), Ridge(tol=1e-10)), texts, (numbers < 10).sum(axis=1) * 1.0


def sparse(rows):
    rng, shape = np.random.default_rng(0), (rows, 10 * rows)
    columns = (shape[1] * rng.random(5 * rows) ** 4).astype(int)
    x = scipy_sparse.csr_matrix((np.ones(5 * rows), (np.arange(5 * rows) // 5, columns)), shape)
    return lambda: Ridge(10, tol=1e-8), x, x @ rng.normal(size=shape[1]) + rng.normal(size=rows)


class SmallNetwork:
    def fit(self, x, y):
        import torch
        from torch import nn

        torch.manual_seed(0)
        self.net_ = nn.Sequential(nn.Conv2d(1, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(108, 1))
        optimiser = torch.optim.SGD(self.net_.parameters(), 0.01)
        for _ in range(10):
            optimiser.zero_grad()
            ((self.net_(torch.from_numpy(x))[:, 0] - torch.from_numpy(y)) ** 2).mean().backward()
            optimiser.step()

    def predict(self, x):
        import torch

        return self.net_(torch.from_numpy(x))[:, 0].detach().numpy()


def images(rows):
    from sklearn.datasets import load_digits

    digits = load_digits()
    return SmallNetwork, (digits.images[:rows, None] / 16).astype(np.float32), digits.target[:rows] / 3


def take(x, rows):
    return [x[row] for row in rows] if isinstance(x, list) else x[rows]


def run(job, rows, store, workers):
    make, x, y = globals()[job](rows)
    sizes = [rows // 16, rows // 8, rows // 4]
    return biasvar.decompose(
        make(), x, y, sample_size=sizes, folds=2, replicates=8, store=store, workers=workers
    )


if __name__ == "__main__":
    import raw_jobs

    raw_jobs.run(sys.argv[1], int(sys.argv[2]), sys.argv[3], workers=1)
