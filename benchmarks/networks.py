"""The attack against torchattacks, and the reach of the certified bounds, on Fashion-MNIST."""

import argparse
import time
from functools import partial
from itertools import product

import torch
import torchattacks

import advrisk as ar
from advrisk.torch import attack
from benchmarks.harness import best_time, geometric_mean, print_header, print_row
from benchmarks.networks_training import PAIRS, THREAT, images, train, use_one_thread

MODELS = {
    f"{kind}, {pair[0]} v {pair[1]}": (kind, pair) for kind in ("MLP", "CNN") for pair in PAIRS
} | {"MLP, 10 classes": ("MLP", tuple(range(10)))}
BUDGETS = {"inf": 0.1, "2": 1.5}
STEP_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)
ROWS, BATCH = 1000, 250


def attackers(model, norm, steps):
    eps, is_box = BUDGETS[norm], norm == "inf"
    pgd = torchattacks.PGD if is_box else torchattacks.PGDL2
    ours = {"eps": eps, "norm": norm, "bounds": (0, 1), "steps": steps, "stop_early": True}
    return {
        "advrisk": partial(attack, model, **ours),
        "PGD": pgd(model, eps, 2.5 * eps / steps, steps),
        "APGD-CE": torchattacks.APGD(model, "Linf" if is_box else "L2", eps, steps),
    }


def errors(attacker, model, X, y):
    torch.manual_seed(0)
    batches = zip(X.split(BATCH), y.split(BATCH), strict=True)
    return sum(int((model(attacker(x, y)).argmax(1) != y).sum()) for x, y in batches)


def strength(subjects):
    """Errors at equal steps, and the time beside the peer that found more, or else the faster."""
    settings = list(product(BUDGETS, (10, 50)))
    print_header("Network", *(f"l-{norm}, {steps} steps" for norm, steps in settings))
    ratios = []
    for name, subject in subjects.items():
        cells = []
        for norm, steps in settings:
            tools = attackers(subject[0], norm, steps).values()
            ours, *peers = (best_time(partial(errors, tool, *subject), 2) for tool in tools)
            ratios.append(min(peers, key=lambda peer: (-peer[1], peer[0]))[0] / ours[0])
            counts = " / ".join(str(count) for _, count in (ours, *peers))
            cells.append(f"{counts}, {ratios[-1]:.1f}x")
        print_row(name, *cells)
    means = (geometric_mean(ratios[at :: len(settings)]) for at in range(len(settings)))
    print_row("geometric mean", *(f"{mean:.1f}x" for mean in means))


def evaluation(subjects):
    """Each attack gets the fewest steps to the most errors that we and a peer find in 50."""
    print_header("Network", "Errors", "advrisk", "PGD", "APGD-CE", "Speed-up")
    ratios = []
    for name, subject in subjects.items():
        full = attackers(subject[0], "inf", 50)
        ours, *peers = (errors(attacker, *subject) for attacker in full.values())
        target = min(ours, max(peers))
        cells, seconds = [], []
        for tool in full:
            for steps in STEP_COUNTS:
                run = partial(errors, attackers(subject[0], "inf", steps)[tool], *subject)
                if reached := run() >= target:
                    break
            seconds.append(best_time(run)[0])
            cells.append(f"{1e3 * seconds[-1]:.0f} ms, {steps} steps{'' if reached else ', short'}")
        ratios.append(min(seconds[1:]) / seconds[0])
        print_row(name, target, *cells, f"{ratios[-1]:.1f}x")
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


def training(subjects):
    print_header("Network", "Rows", "advrisk, ms", "PGD, ms", "Speed-up")
    for name, (model, X, y) in subjects.items():
        for rows in (128, 1000):
            tools = partial(attack, model, steps=10, **THREAT), attackers(model, "inf", 10)["PGD"]
            rounds = [
                [best_time(partial(tool, X[:rows], y[:rows]), 1)[0] for tool in tools]
                for _ in range(2560 // rows + 2)
            ]
            ours, theirs = map(min, zip(*rounds, strict=True))
            print_row(name, rows, 1e3 * ours, 1e3 * theirs, f"{theirs / ours:.2f}x")


def audits(subjects):
    certified = train("MLP", (0, 6), 0, 4, warmup=150, certified=True)
    subjects = subjects | {"MLP, 0 v 6, certified=True": (certified, *subjects["MLP, 0 v 6"][1:])}
    print_header("Network", "Attacked, %", "Certified, refine=False", "Certified", "CPU seconds")
    for name, (model, X, y) in subjects.items():
        quick = ar.audit(model, X, y, refine=False, **THREAT)
        started = time.process_time()
        report = ar.audit(model, X, y, **THREAT)
        shares = [100 * share for share in (report.lower, quick.upper, report.upper)]
        assert (report.margins.lower <= report.margins.upper).all()
        print_row(name, *shares, time.process_time() - started)


def trained_subjects():
    subjects = {}
    for name, (kind, classes) in MODELS.items():
        model = train(kind, classes, 0, 6, loss="logistic", warmup=300)
        subjects[name] = model, *(part[:ROWS] for part in images(classes, "t10k"))
    return subjects


def main():
    parts = {part.__name__: part for part in (strength, evaluation, training, audits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    use_one_thread()
    subjects = trained_subjects()
    for part in [parts[only]] if only else parts.values():
        part(subjects)


if __name__ == "__main__":
    main()
