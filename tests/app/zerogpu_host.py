"""Runs a built Space's app.py under the real `spaces` package, with the CPU in the place of the worker's GPU."""

import gc
import runpy
import sys

import spaces.zero.torch


def move(callback):
    from posehub_dino import Dino
    from posehub_dino.torch_engine import TorchEngine
    from posehub_dino.weight_deltas import load_network

    assert spaces.zero.torch.size() > 40e6, "the network was not handed to ZeroGPU before the app started"
    [engine] = (thing for thing in gc.get_objects() if type(thing) is TorchEngine)
    engine.__init__(load_network(Dino().weights), "cpu")
    print("A worker has the network", file=sys.stderr, flush=True)


spaces.zero.torch.init, spaces.zero.torch.move = lambda uuid: None, move
sys.path[0] = "."
runpy.run_path("app.py", run_name="__main__")
