"""Checked rewriting: leave clean text alone, mend each toxic sentence, and decline what cannot be mended."""

from collections.abc import Sequence

import regex

from tonedown.rewriting.candidates import Checker, Sentence
from tonedown.rewriting.edits import apply
from tonedown.rewriting.engines import LazyEngine, first_speaker
from tonedown.rewriting.meaning import Meaning, content
from tonedown.rewriting.options import Options
from tonedown.rewriting.post import Post
from tonedown.rewriting.results import Edit, Rewrite
from tonedown.scoring.results import THRESHOLD, Score
from tonedown.text.segments import overlapping, protected, sentences

MOST_SENTENCES, MOST_SEARCHES = 100, 10  # for a post: toxic sentences, and those that may get the harder search
_NARROW = 3  # a search of this width mends most sentences that the first candidate did not
# Too few to be sure of an odd language, so the post's own is taken.
_FEW_WORDS = regex.compile(r"(?:[\p{Latin}\p{Cyrillic}\P{L}--\s]++\s*+){1,4}", regex.V1)
_ACROSS = "toxicity remains across sentences"
_TOLERANCE = 0.02  # an output must stay clean in whatever batch it is scored next
# A slur used in passing lifts identity_attack too, so its bar is higher.
_REFUSED = [("threat", 0.7, "it is a threat"), ("identity_attack", 0.9, "it attacks a group")]


class Pipeline:
    def __init__(self, engines: Sequence[LazyEngine], checker: Checker, options: Options) -> None:
        self.engines, self.checker, self.options = engines, checker, options

    def __call__(self, texts: list[str]) -> list[Rewrite]:
        scorer = self.checker.scorer
        posts = {  # a clean text needs no language, and most texts are clean
            at: Post(scorer.describe(texts[at], verdict, THRESHOLD))
            for at, verdict in enumerate(scorer.model.judge(texts, THRESHOLD))
            if verdict.probability >= THRESHOLD
        }
        toxic = list(posts.values())
        self._find_sentences(toxic)
        for post in toxic:
            post.reason = self._refusal(post)
        results: dict[int, Rewrite] = {}
        # A candidate that is clean alone may not be in its post, which then gets a few more to choose from.
        for wanted in (1 + self.options.alternatives, 1 + self.options.alternatives + _NARROW):
            self._search([post for post in posts.values() if post.reason is None], wanted)
            results.update(zip(posts, self._finish(list(posts.values()), wanted), strict=True))
            posts = {at: post for at, post in posts.items() if (results[at].reason or "").startswith(_ACROSS)}
        return [results.get(at) or Rewrite(text, "clean", text) for at, text in enumerate(texts)]

    def _engine(self, sentence: Sentence) -> LazyEngine | None:
        return first_speaker(self.engines, sentence.score.language)

    def _find_sentences(self, posts: Sequence[Post]) -> None:
        scorer, texts = self.checker.scorer, [post.score.text for post in posts]
        parts = [[(start, text[start:end]) for start, end in sentences(text, protected(text))] for text in texts]
        scores = {post.score.text: post.score for post in posts}
        fresh = list({text: None for part in parts for _, text in part if text not in scores})
        scores.update(zip(fresh, scorer(fresh), strict=True))
        for post, part in zip(posts, parts, strict=True):
            for start, text in part:
                if (score := scores[text]).toxic:
                    if _FEW_WORDS.fullmatch(text) and not first_speaker(self.engines, score.language):
                        [verdict] = scorer.model.judge([text], THRESHOLD)  # again, for that language's labels
                        score = scorer.describe(text, verdict, THRESHOLD, post.score.language)
                    post.toxic.append(Sentence(start, score, Meaning(text, score.spans, score.language)))

    def _refusal(self, post: Post) -> str | None:
        if len(post.toxic) > MOST_SENTENCES:
            return f"it has more than {MOST_SENTENCES} toxic sentences"
        if not post.toxic:
            return _remaining(post.score)
        for sentence in post.toxic:
            score, stretches = sentence.score, protected(sentence.text)
            if all(overlapping(stretches, span.start, span.end) for span in score.spans):
                return _remaining(score)
            for label, bar, reason in _REFUSED:
                if score.labels.get(label, 0) >= bar:
                    return f"{reason}: {_quoted(score.text)}"
            if sentence.meaning.is_empty:
                continue
            if (lazy := self._engine(sentence)) is None:
                return f"unsupported language: there is no pack for {score.language!r}"
            if not lazy.engine.fits(sentence.text):
                return f"a toxic sentence is too long to rewrite: {_quoted(score.text)}"
        bare = [Edit(each.start, each.start + len(each.text), "") for each in post.toxic if each.meaning.is_empty]
        if len(bare) == len(post.toxic) and not content(apply(post.score.text, bare)):
            return "it is abuse with nothing neutral to keep"
        return None

    def _search(self, posts: Sequence[Post], wanted: int) -> None:
        options = self.options
        longest_first = options.decoding == "beam-longest"

        def unsolved(post: Post) -> list[Sentence]:
            return [each for each in post.toxic if len(each.passed) < wanted and not each.meaning.is_empty]

        def run(wanting: list[Sentence], count: int) -> None:
            for lazy in self.engines:
                if own := [sentence for sentence in wanting if self._engine(sentence) is lazy]:
                    self.checker.search(lazy.engine, own, count, wanted, longest_first=longest_first)

        if options.decoding == "greedy":
            run([sentence for post in posts for sentence in unsolved(post)], 1)
        most = MOST_SEARCHES if options.decoding == "greedy" else MOST_SENTENCES
        neediest = [sorted(unsolved(post), key=lambda sentence: len(sentence.passed))[:most] for post in posts]
        wanting, widest = [sentence for part in neediest for sentence in part], max(options.beams, wanted)
        if options.decoding == "greedy" and wanted < _NARROW < widest:
            run(wanting, _NARROW)
        run([sentence for sentence in wanting if len(sentence.passed) < wanted], widest)
        for post in posts:
            if failed := next((each for each in unsolved(post) if not each.passed), None):
                fault = next(iter(failed.faults.values()), "changes nothing")
                post.reason = f"no rewrite of {_quoted(failed.text)} passed the checks; the likeliest {fault}"

    def _finish(self, posts: Sequence[Post], choices: int) -> list[Rewrite]:
        """Score each whole output again: what is left in a quotation, in code or across sentences declines the post."""
        last = choices > 1 + self.options.alternatives
        drafts = [{} if post.reason else post.drafts(choices, last=last) for post in posts]
        # A post that is one sentence was scored as a candidate.
        passed = {output for post in posts for sentence in post.toxic for output in sentence.passed}
        fresh = [output for draft in drafts for output in draft if output not in passed]
        scores = self.checker.scorer(fresh, threshold=THRESHOLD - _TOLERANCE)
        toxic = {score.text: score for score in scores if score.toxic}
        results = []
        for post, draft in zip(posts, drafts, strict=True):
            if outputs := [output for output in draft if output not in toxic][: 1 + self.options.alternatives]:
                results.append(Rewrite(post.score.text, "rewritten", outputs[0], None, draft[outputs[0]], outputs[1:]))
            else:
                results.append(
                    Rewrite(post.score.text, "declined", None, post.reason or _remaining(toxic[next(iter(draft))]))
                )
        return results


def _remaining(score: Score) -> str:
    span = max(score.spans, key=lambda span: span.score)
    inside = overlapping(protected(score.text), span.start, span.end)
    reason = f"toxicity remains in a protected stretch ({inside[0].kind})" if inside else _ACROSS
    return f"{reason}: {_quoted(score.text[span.start : span.end])}"


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:59] + "…")
