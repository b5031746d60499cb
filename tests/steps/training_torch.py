"""A training step, whose model and optimizer are among its inputs."""

import os

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def inputs(seed):
    layers = [torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 1)]
    model = torch.nn.Sequential(*layers).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, foreach="FOREACH" in os.environ)
    return model, optimizer, torch.randn(512, 256, device=DEVICE)


def step(model, optimizer, x):
    optimizer.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()
