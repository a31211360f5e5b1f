"""A classifier in plain torch, which biasvar can train in stages."""

import numpy as np
import torch


class Network:
    def __init__(self, width=32, classes=2, step=0.01):
        self.layers = torch.nn.Sequential(
            torch.nn.LazyLinear(width), torch.nn.ReLU(), torch.nn.Linear(width, classes)
        )
        self.optimiser = torch.optim.Adam(self.layers.parameters(), step)

    def partial_fit(self, x, y):
        """One epoch. The classes are numbered from 0."""
        x, y = torch.tensor(np.asarray(x, np.float32)), torch.as_tensor(y, dtype=torch.long)
        for batch in torch.randperm(len(y)).split(256):
            self.optimiser.zero_grad()
            torch.nn.functional.cross_entropy(self.layers(x[batch]), y[batch]).backward()
            self.optimiser.step()

    def predict_proba(self, x):
        with torch.no_grad():
            return self.layers(torch.tensor(np.asarray(x, np.float32))).softmax(dim=1).numpy()

    def predict(self, x):
        return self.predict_proba(x).argmax(axis=1)
