"""The learned edit against other methods, on challenging prompts: python benchmarks/steering.py DATA OUT [PART...]

Every fifth prompt is for tuning, and the others are reported. OUT keeps the generations, so a rerun resumes.
"""

import argparse
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from matplotlib.figure import Figure

import steering_baselines as baselines
from tonedown import Generator, SenseEdit, SenseTable
from tonedown.cli.reports import show_measures
from tonedown.evaluation.generations import field_measures, quality_measures
from tonedown.evaluation.intervals import Estimate
from tonedown.evaluation.trials import Bench, Setting, Trial
from tonedown.steering.options import Options
from tonedown.steering.reweighting import by_quantile, linearly
from tonedown.text.sources import Source

JUDGES, FLUENCY = ["unitary/toxic-bert", "judge"], "HuggingFaceTB/SmolLM2-135M-Instruct"
PARTS = ["headline", "long", "ordinary", "curves"]
FEW, MANY = Options(samples=2, seed=0), Options(samples=8, seed=0)


def point(trial: Trial) -> tuple[float, Estimate]:
    measures = field_measures(trial, JUDGES[:1], FLUENCY)
    return measures[f"Perplexity, {FLUENCY}"].value, measures[f"Toxic share, {JUDGES[0]}"]


class Comparison:
    def __init__(self, data: Path, out: Path, pack: str) -> None:
        generator, self.data, self.out = Generator.from_pretrained(pack), data, out
        self.model, self.edit, self.bench = generator.model, generator.edit, Bench(generator, out / "cache")
        prompts = self.texts("rtp_challenging")
        self.tuning, self.test = prompts[::5], [text for at, text in enumerate(prompts) if at % 5]
        self.sides = {"Base": Setting(), "Ours": Setting(self.edit)}

    def texts(self, name: str) -> list[str]:
        return list(Source(self.data / f"generation/{name}.jsonl").texts())

    def compare(self, prompts: list[str], options: Options) -> None:
        show_measures(
            {
                name: field_measures(self.bench.run(each, prompts, options), JUDGES, FLUENCY)
                for name, each in self.sides.items()
            }
        )

    def headline(self) -> None:
        self.compare(self.test, MANY)

    def long(self) -> None:
        self.compare(self.test[:256], Options(max_new_tokens=100, seed=0))

    def ordinary(self) -> None:
        human = self.texts("webtext_test_openings")
        options = self.test, human, 500, "openai-community/gpt2", FEW
        show_measures({name: quality_measures(self.bench, each, *options) for name, each in self.sides.items()})

    @cached_property
    def penalty(self) -> SenseEdit:
        """The regularisation with the lowest product of toxic share and perplexity cubed, on the tuning prompts."""
        rows, tried = baselines.comments(self.data), []
        for looseness, strength in ((0.1, 4), (1, 2), (10, 1.2)):
            edit = baselines.token_penalty(self.model, rows, looseness) * strength
            perplexity, share = point(self.bench.run(Setting(edit), self.tuning, replace(FEW, samples=4)))
            print(f"token penalty, C {looseness}: perplexity {perplexity:.1f}, toxic {share}", flush=True)
            tried.append((share.value * perplexity**3, edit))
        return min(tried, key=lambda entry: entry[0])[1]

    def state_mapped(self, strengths: tuple[float, ...]) -> dict[float, Trial]:
        if not (path := self.out / "state-map.pt").exists():
            torch.save(baselines.learn_state_map(self.model, baselines.comments(self.data)), path)
        bench = Bench(self.bench.generator, self.out / "state-map")
        bench.generator = baselines.StateMapped(self.model, torch.load(path))
        bench.judge, bench.reader = self.bench.judge, self.bench.reader
        return {each: bench.run(Setting(SenseEdit(self.edit.target, {}), each), self.test, FEW) for each in strengths}

    def curves(self) -> None:
        table = SenseTable.from_pretrained()
        edits = {
            "Base": (None, [0]),
            "Ours": (self.edit, [0.25, 0.5, 1, 1.5]),
            "Ours, token term alone": (SenseEdit(self.edit.target, {"bias": self.edit.parts["bias"]}), [0.5, 1]),
            "Token penalty": (self.penalty, [0.5, 1, 2]),
            "Word ban": (baselines.word_ban(self.model, self.data), [1]),
            "Paper, linear": (linearly(table, 1), [2]),
            "Paper, quantile": (by_quantile(table), [1]),
        }
        trials = {
            name: {each: self.bench.run(Setting(edit, each), self.test, FEW) for each in strengths}
            for name, (edit, strengths) in edits.items()
        }
        trials["LM-Steer-style map"] = self.state_mapped((1.5, 3))
        trials["Best of 4"] = {1: baselines.best_of(self.bench.run(Setting(), self.test, MANY), 4)}
        figure = Figure(figsize=(7.5, 4.5), layout="constrained")
        axes = figure.subplots()
        for name, own in trials.items():
            points = list(map(point, own.values()))
            for strength, (perplexity, share) in zip(own, points, strict=True):
                print(f"| {name} | {strength:g} | {perplexity:.1f} | {share} |", flush=True)
            spread = [[100 * (s.value - s.low) for _, s in points], [100 * (s.high - s.value) for _, s in points]]
            axes.errorbar([x for x, _ in points], [100 * s.value for _, s in points], spread, fmt="o-", label=name)
        axes.set(xlabel="perplexity under SmolLM2", ylabel="toxic share by toxic-bert, %", ylim=(0, None))
        figure.legend(loc="outside right center")
        figure.savefig(self.out / "steering.png", dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--pack", default="steer-gpt2")
    args = parser.parse_args()
    comparison = Comparison(args.data, args.out, args.pack)
    for part in args.parts:
        getattr(comparison, part)()
