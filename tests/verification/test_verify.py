"""`feint.verify`, against exhaustive search and the verdicts of VNN-COMP 2021."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import networks
from torch import nn

import feint
from feint.evasion.networks.neuron_splitting import Plan
from feint.evasion.networks.propagation import INTERVALS
from feint.verification import deciding
from feint.verification.vnnlib import read_property


def declarations(inputs, outputs):
    return "".join(
        f"(declare-const {s}_{i} Real)\n" for s, count in (("X", inputs), ("Y", outputs)) for i in range(count)
    )


def box(inputs, low=-1, high=1):
    return "".join(f"(assert (>= X_{i} {low}))\n(assert (<= X_{i} {high}))\n" for i in range(inputs))


def verify(folder, model, claim, **settings):
    onnx.save(model, folder / "net.onnx")
    (folder / "claim.vnnlib").write_text(claim)
    return feint.verify(folder / "net.onnx", folder / "claim.vnnlib", **settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("verify")


@pytest.fixture
def identity():
    return networks.onnx_model([("MatMul", ["x", "w"], {})], [1, 2], 2, w=np.eye(2))


@pytest.mark.parametrize("method", ["halving", "branching", "program"])
@given(seed=st.integers(0, 10**6), activation=st.sampled_from([nn.ReLU, nn.ReLU, nn.Sigmoid]))
def test_the_verdict_turns_at_the_true_minimum(folder, method, seed, activation):
    activation = activation if method == "halving" else nn.ReLU
    module, steps = networks.mlp(2, 6, 6, 2, activation=activation, seed=seed), torch.linspace(-1, 1, 201)
    outputs = module(torch.cartesian_prod(steps, steps)).detach()
    least, spread = float((worst := outputs.max(1).values).min()), float(worst.max() - worst.min()) + 0.01
    model = networks.onnx_mlp(module, 1, activation.__name__.replace("LU", "lu"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deciding, "_FEW_INPUTS", 10 if method == "halving" else 0)
        if method == "program":
            patch.setattr(deciding, "attack", lambda *given: [])
            patch.setattr(deciding, "Plan", lambda *given: Plan(INTERVALS))
        for limit, verdict in ((least + 0.002 * spread, "violated"), (least - 0.03 * spread, "holds")):
            unsafe = f"(assert (and (<= Y_0 {limit}) (<= Y_1 {limit})))"
            result = verify(folder, model, declarations(2, 2) + box(2) + unsafe, seconds=20)
            assert result.verdict == verdict
            assert (result.example is None) == (verdict == "holds")
            if verdict == "violated":
                assert np.abs(result.example).max() <= 1
                assert module(torch.tensor(result.example).float()).max() <= limit + 1e-6


@pytest.mark.parametrize(
    ("unsafe", "verdict"),
    [
        ("(assert (<= (+ X_0 X_1) 0))(assert (>= Y_1 0.5))", "violated"),
        ("(assert (<= (+ X_0 X_1) -1))(assert (>= Y_1 0.5))", "holds"),
        ("(assert (>= (- Y_0 (* 2 X_1)) 2.9))", "violated"),
        ("(assert (>= (- Y_0 (* 2 X_1)) (/ 31 10)))", "holds"),
        ("(assert (>= Y_0 1))", "violated"),
        ("(assert (> Y_0 1))", "unknown"),
        ("(assert (not (or (<= Y_0 9e-1) (>= Y_1 (- 0.9)))))", "violated"),
        ("(assert (not (<= -2 Y_0 2)))", "holds"),
        ("(assert (or (and (>= X_0 0.5) (<= Y_0 0)) (and (<= X_0 -0.5) (>= Y_0 0))))", "holds"),
        ("(assert (or (and (>= X_0 0.5) (<= Y_0 0)) (and (<= X_0 -0.5) (>= Y_1 0))))", "violated"),
        ("(assert (= X_0 0.1))(assert (>= Y_0 0.09))", "violated"),
        ("(assert (>= X_0 2))", "holds"),
        ("(assert (>= (+ X_0 0.1) 0.4))(assert (<= X_0 0.3))", "violated"),
        ("(assert (<= Y_0 1e35))", "violated"),
        ("(set-logic QF_LRA) ; nothing more (so any input\n(check-sat)", "violated"),
    ],
)
def test_what_properties_mean(folder, identity, unsafe, verdict):
    assert verify(folder, identity, declarations(2, 2) + box(2) + unsafe, seconds=0.5).verdict == verdict


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        (declarations(2, 2) + box(1), "X_1 unbounded"),
        (declarations(3, 2) + box(3), "3 inputs, and the network has 2"),
        (declarations(2, 1) + box(2), "1 outputs, and the network has 2"),
        (declarations(2, 2) + box(2) + "(assert (<= Y_0 1)", "brackets"),
        (declarations(2, 2) + box(2) + "(assert (<= (* Y_0 Y_1) 1))", "only linear"),
        (declarations(2, 2) + box(2) + "(assert (<= Y_2 1))", "no declared variable"),
        (declarations(2, 2) + box(2) + "(assert (<= Y_0 nan))", "no number"),
        (declarations(2, 2) + box(2) + "(assert (or (<= Y_0 1) (<= Y_1 1)))" * 40, "over 10,000"),
        (declarations(2, 2) + "(assert " * 5000 + ")" * 5000, "claim.vnnlib"),
        ("(vnnlib-version <2.0>)", "VNN-LIB 2"),
        ("", "must declare"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_property_is_refused(folder, identity, claim, cause):
    with pytest.raises(feint.DataError, match=cause):
        verify(folder, identity, claim)


def test_alternatives_with_one_box_share_a_case():
    claim = read_property(declarations(1, 3) + box(1) + "(assert (or (<= Y_0 Y_1) (<= Y_0 Y_2)))")
    assert [len(case.ways) for case in claim.cases] == [2]


def test_an_unsupported_operator_is_named_and_attacked(folder):
    model = networks.onnx_model([("Sin", ["x"], {})], [1, 2], 2)
    near, beyond = (
        verify(folder, model, declarations(2, 2) + box(2, 0, 3) + f"(assert (>= Y_0 {y}))", seconds=1)
        for y in (0.9999, 2)
    )
    assert (near.verdict, beyond.verdict) == ("violated", "unknown")
    assert near.example[0] == pytest.approx(np.pi / 2, abs=0.015)
    assert "Sin operator" in beyond.notes[0]


def test_weights_may_be_in_a_file_beside_the_network(tmp_path, identity):
    onnx.save(identity, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    (tmp_path / "claim").write_text(declarations(2, 2) + box(2) + "(assert (>= Y_0 2))")
    assert feint.verify(tmp_path / "net.onnx", tmp_path / "claim").verdict == "holds"


def test_strict_does_not_pass_on_a_property_that_no_input_meets(tmp_path, monkeypatch, feint_command, identity):
    monkeypatch.chdir(tmp_path)
    Path("net.onnx").write_bytes(identity.SerializeToString())
    for more, code in (("", 0), ("(assert (>= X_0 9))", 2)):
        Path("claim.vnnlib").write_text(declarations(2, 2) + box(2) + more + "(assert (>= Y_0 5))")
        assert feint_command("verify", "net.onnx", "claim.vnnlib", "--strict").code == code


def test_the_command(tmp_path, monkeypatch, feint_command, identity):
    monkeypatch.chdir(tmp_path)
    Path("net.onnx.gz").write_bytes(gzip.compress(identity.SerializeToString()))
    text = declarations(2, 2) + box(2) + "(assert (>= Y_0 0.5))"
    Path("claim.vnnlib").write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    outcome = feint_command("verify", "net.onnx.gz", "claim.vnnlib")
    assert (outcome.code, outcome.out.splitlines()[0]) == (0, "violated")
    outcome = feint_command("verify", "net.onnx.gz", "claim.vnnlib", "--strict", "--json")
    assert outcome.code == 1
    assert json.loads(outcome.out)["outputs"][0] >= 0.5
    for files in (["claim.vnnlib", "net.onnx.gz"], ["net.onnx.gz", "absent.vnnlib"]):
        outcome = feint_command("verify", *files)
        assert outcome.code == 2
        assert "Cannot read" in outcome.err


def test_the_competitions_verdicts(data_file):
    known = pd.read_csv(data_file("vnncomp2021/verdicts.csv")).query("n_holds >= 8 or n_violated >= 8")
    for row in known[known["verdict"] != "disputed"].groupby(["benchmark", "verdict"]).head(3).itertuples():
        files = data_file(f"vnncomp2021/{row.network}"), data_file(f"vnncomp2021/{row.property}")
        assert feint.verify(*files, seconds=30).verdict == row.verdict
