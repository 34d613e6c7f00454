"""A certificate passes on its own data, and no forgery or damage gets through."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import advrisk as ar
from advrisk.certificate import conflicts
from advrisk.runtime.storage import save_archive
from tests.floor.oracles import blobs

X, Y = blobs(0, 200, 3, apart=0.5)


@pytest.fixture(
    params=[("loop", 1), ("loop", 2), ("loop", 3), ("loop", "inf"), ("tree", 2), ("tree", "inf")]
)
def certificate(request, monkeypatch):
    if request.param[0] == "tree":
        monkeypatch.setattr(conflicts, "_TREE_PAIRS", 0)
    best = ar.optimal_risk(X, Y, 0.3, request.param[1])
    best.eta  # noqa: B018
    assert best.certificate.verify(X, Y)
    return best.certificate


def refused(certificate, message, **changes):
    with pytest.raises(ar.VerificationError, match=message):
        replace(certificate, **changes).verify(X, Y)


def test_forged_floors_are_refused(certificate):
    packing, cover = certificate.packing, certificate.cover.copy()
    refused(certificate, "claims", lower=certificate.lower + 0.005)
    refused(certificate, "claims", packing=packing._replace(amounts=packing.amounts * 3))
    refused(certificate, "negative", packing=packing._replace(amounts=-packing.amounts))
    refused(certificate, "do not exist", packing=packing._replace(rows=packing.rows + 200))
    shuffled = np.column_stack([packing.rows[:, 0], packing.rows[::-1, 1]])
    refused(certificate, "do not conflict", packing=packing._replace(rows=shuffled))
    refused(certificate, "do not conflict", packing=packing._replace(rows=packing.rows[:, [0, 0]]))
    refused(certificate, "keeps both", threat=ar.Ball(0.6, certificate.threat.norm))
    cover[np.flatnonzero(cover)[-1]] = False
    refused(certificate, "keeps both", cover=cover, upper=cover.mean())


def test_forged_eta_is_refused(certificate):
    levels = certificate.levels
    refused(certificate, "proportions", levels=levels._replace(eta=levels.eta * 0.999))
    refused(certificate, "proportions", levels=levels._replace(sent=levels.sent * 1.001))
    nothing = levels._replace(eta=Y.astype(float), pairs=levels.pairs[:0], sent=levels.sent[:0])
    refused(certificate, "out of order", levels=nothing)
    smaller = ar.optimal_risk(X, Y, 0.25, certificate.threat.norm)
    smaller.eta  # noqa: B018
    refused(certificate, "out of order", levels=smaller.certificate.levels)


def test_a_cover_cannot_ignore_a_tie():
    pixels, y = np.uint8([[0] * 400, [1] * 400]), [0, 1]
    apart = ar.optimal_risk(pixels, y, 9, 2).certificate
    with pytest.raises(ar.VerificationError, match="keeps both"):
        replace(apart, threat=ar.Ball(10, 2)).verify(pixels, y)


def test_other_data_is_refused():
    certificate = ar.optimal_risk(X, Y, 0.3, 2).certificate
    nudged = X.copy()
    nudged[7, 1] += 1e-9
    for other in ((nudged, Y), (X, 1 - Y), (X[:-1], Y[:-1]), (X[::-1], Y[::-1]), (X[:, :2], Y)):
        with pytest.raises(ar.VerificationError, match="other data"):
            certificate.verify(*other)
    with pytest.raises(ar.VerificationError, match="other weights"):
        certificate.verify(X, Y, sample_weight=1 + Y)


def test_a_saved_certificate_keeps_everything(tmp_path):
    frame, y = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[Y]
    threat, weights = {"yes": ar.Box({"a": 1, "*": 0.1}, 0.2)}, np.linspace(1, 2, 200)
    best = ar.optimal_risk(frame, y, threat=threat, sample_weight=weights, class_weight={"no": 0.3})
    best.eta  # noqa: B018
    best.certificate.save(tmp_path / "proof", source={"label": "y"})
    loaded = ar.Certificate.load(tmp_path / "proof")
    assert (loaded.lower, loaded.threat, loaded.source) == (best.risk, threat, {"label": "y"})
    assert (loaded.levels.eta == best.eta).all()
    assert loaded.verify(frame, y)
    assert loaded.verify(frame[["c", "a", "b"]], y, sample_weight=weights)


def test_damage_to_any_byte_is_caught_or_harmless(tmp_path):
    path, best = tmp_path / "proof.npz", ar.optimal_risk(X[:20], Y[:20], 0.6, 2)
    best.certificate.save(path)
    intact, caught = path.read_bytes(), 0
    for at in range(0, len(intact), 7):
        path.write_bytes(intact[:at] + bytes([intact[at] ^ 0x55]) + intact[at + 1 :])
        try:
            loaded = ar.Certificate.load(path)
            assert loaded.verify(X[:20], Y[:20])
            assert loaded.lower == best.risk
        except (ar.InputError, ar.VerificationError):
            caught += 1
    assert caught > len(intact) / 14


def test_pickles_and_newer_formats_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], dtype=object))
    with pytest.raises(ar.InputError, match="damaged"):
        ar.Certificate.load(tmp_path / "pickled.npz")
    save_archive(tmp_path / "newer", "certificate", 99, {}, {})
    with pytest.raises(ar.InputError, match="Upgrade advrisk"):
        ar.Certificate.load(tmp_path / "newer")


def test_a_certificate_of_format_1_opens_whole():
    stored = ar.Certificate.load(Path(__file__).parent / "stored" / "certificate-1.npz")
    assert stored.verify([0, 1, 2, 4, 5, 6], list("ppnpnn"), class_weight={"p": 2})
    assert (stored.lower, stored.source) == (1 / 3, {"label": "y"})
    assert stored.threat == {"p": ar.Ball(1.5, 2), "n": ar.Ball(0.5, 2)}
    assert stored.levels.eta.tolist() == [0.8] * 3 + [0.5] * 3
