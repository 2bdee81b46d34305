"""A version of a built-in method or network always computes the same. `first_steps.jsonl` is
only ever added to."""

import json
from pathlib import Path

import pytest
import torch
from lab import METHOD_CASES

from disbench.models import ARCHITECTURES, METHODS, SeededNoise
from disbench.models.networks.infogan import InfoGANConv
from disbench.models.versions import run_version, stored_network

FROZEN = Path(__file__).with_name("first_steps.jsonl")
FREEZE = "record it with `pytest tests/models/test_first_steps.py --freeze`"


def summary(*tensors):
    """Their length, and a positive sum that depends on each element's place and sign."""
    flat = torch.cat([tensor.detach().flatten() for tensor in tensors])
    weights = torch.arange(len(flat)).cos()
    return [float(flat.norm()), float((flat + weights * flat.abs().mean()).norm())]


def images(lab):
    return torch.from_numpy(lab.dataset.images(range(8)) / 255)


def first_steps(lab, member):
    """A whole run of eight steps, so that the phases that start late are in it."""
    model = member.model
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    trainer = lab.train([member])
    after, curves = trainer.weights(0), trainer.curves[0].points()
    found = {p.loss: [value for _, value in curves.get(p.loss, [])] for p in model.phases()}
    found["first weights"] = summary(*before.values())
    for module in model.trainable():
        names = [name for name in before if name.split(".")[0] == module]
        found[f"change of {module}"] = summary(*(after[name] - before[name] for name in names))
    model.load_state_dict(after)
    found["codes"] = summary(
        *(part for part in model.eval().encode(images(lab)) if part is not None)
    )
    return found | {
        f"bound's {name}": summary(term)
        for name, term in model.bound(images(lab), SeededNoise(0, dtype=torch.float64)).items()
    }


def first_pass(lab, network):
    """Each part's output and gradient, from its first weights."""
    pictures, found = images(lab), {}
    parts = {
        "encoder": lambda: (network.encoder((16, 16, 1), 5), pictures),
        "posterior": lambda: (network.posterior((16, 16, 1), 4, 3), pictures),
        "critic": lambda: (network.critic((16, 16, 1), 5), pictures),
        "decoder": lambda: (network.decoder(4, (16, 16, 1)), torch.arange(32.0).view(8, 4).cos()),
    }
    for name, build in parts.items():
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            part, given = build()
        output = part(given)
        gradients = torch.autograd.grad(output.sin().sum(), list(part.parameters()))
        found[name] = summary(output) + summary(*gradients)
    return found


@pytest.fixture(autouse=True)
def float64():
    """Weights drawn in float32 differ between machines in the last bit, which a GAN amplifies."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def hold(request):
    def compare(name, version, found):
        entries = map(json.loads, FROZEN.read_text().splitlines())
        frozen = {(entry[0], entry[1]): entry[2] for entry in entries}.get((name, version))
        if frozen is None:
            if not request.config.getoption("--freeze"):
                pytest.fail(f"Version {version} of {name} is new: {FREEZE}.")
            short = {key: [float(f"{x:.8g}") for x in values] for key, values in found.items()}
            with FROZEN.open("a") as file:
                print(json.dumps([name, version, short]), file=file)
            return
        close = {key: pytest.approx(values, rel=1e-6) for key, values in frozen.items()}
        assert found == close, (
            f"Version {version} of {name} computes something else than it did, so one id would "
            "name two results. Undo the change, or raise the `version` of the class that changed "
            f"(a network's, if it fails too), {FREEZE}, and name the new ids in test_upgrades.py."
        )

    return compare


@pytest.mark.parametrize(("name", "settings"), METHOD_CASES, ids=str)
def test_a_method_takes_the_steps_of_its_version(lab, hold, name, settings):
    member = lab.member(name, **settings)
    version = run_version(METHODS[name], type(member.model.setup.architecture))
    called = " ".join(["method", name, *(f"{key}={value}" for key, value in settings.items())])
    hold(called, version, first_steps(lab, member))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_network_computes_what_its_version_did(lab, hold, name):
    network = ARCHITECTURES[name]
    hold(f"network {name}", network.version, first_pass(lab, network()))


def test_a_stored_run_of_tripods_first_network_gets_that_network(lab, hold):
    today = ARCHITECTURES["tripod"]
    first = stored_network(METHODS["tripod"], today, 1)
    hold("network tripod", 1, first_pass(lab, first()))
    assert stored_network(METHODS["qlae"], today, 2) is first
    assert stored_network(METHODS["tripod"], today, 2) is today


@pytest.mark.parametrize("method", METHODS.values())
def test_a_rise_of_either_version_reaches_the_run(method, monkeypatch):
    for network in ARCHITECTURES.values():
        for risen in method, network:
            before = run_version(method, network)
            with monkeypatch.context() as patch:
                patch.setattr(risen, "version", risen.version + 1)
                assert run_version(method, network) == before + 1


def test_a_users_network_has_the_rises_of_the_built_in_that_it_derives_from():
    class Mine(InfoGANConv):
        version = "my own meaning"

    assert run_version(METHODS["vae"], Mine) == run_version(METHODS["vae"], InfoGANConv)
