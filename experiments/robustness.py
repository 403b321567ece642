"""Accuracy on test texts that are dressed as real messages. All wordings here are model-written.

With DEVELOPMENT=1 it scores held-out training rows in the wordings that settings were chosen on.
Otherwise it scores the test files, in wordings that were kept aside.
"""

import os
import random
import re
import string

from few_label_data import parts
from harness import main, measure_groups, percent, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from tiercnn import TextClassifier

DEVELOPMENT = bool(os.environ.get("DEVELOPMENT"))
SETS = "banking77", "clinc150"
KINDS = "clean", "greeting and signature", "HTML", "a legal notice too", "slips"

# Of each kind, the first three wordings are for development, and the last three are kept aside.
LETTERS = (
    "Hi team,\n\n{}\n\nThanks,\nMaria Lopez\nSent from my iPhone",
    "Dear Sir or Madam,\n\n{}\n\nKind regards,\nTom Becker\nSales Manager, Northwind Ltd",
    "Hello there, hope you are well. {} Cheers, Priya",
    "Good morning,\n\n{}\n\nBest wishes,\nAnna Schmidt\nOffice Administrator | Contoso",
    "Hey folks,\n\n{}\n\nMany thanks in advance,\nJoe\nGet Outlook for Android",
    "To whom it may concern:\n\n{}\n\nYours faithfully,\nDr Wei Chen\n14 Mill Lane, Leeds",
)
PAGES = (
    "<html><body><p>{}</p></body></html>",
    '<div dir="ltr"><span style="font-size:12px">{}</span><br></div>',
    '<p class="MsoNormal">{}<o:p></o:p></p><p>&nbsp;</p>',
    '<table border="0"><tr><td align="left">{}</td></tr></table>',
    '<div class="content"><font face="Arial" color="#333333">{}</font></div>',
    "<!DOCTYPE html><section><blockquote><b>{}</b></blockquote><hr/></section>",
)
NOTICES = (
    "This email and any attachments are confidential and intended solely for the addressee. If "
    "you have received it in error, please notify the sender and delete it from your system.",
    "The views expressed here are those of the author and do not necessarily represent those of "
    "the company, which accepts no liability for any damage caused by viruses.",
    "Registered in England and Wales, number 0412345. Please consider the environment before "
    "printing. Communications may be monitored for training and compliance purposes.",
    "NOTICE: This message may contain privileged information. Any review, disclosure or copying "
    "by persons other than the intended recipient is strictly prohibited and may be unlawful.",
    "Nothing in this communication constitutes legal advice or a binding offer. We process "
    "personal data as described in our privacy policy, which is available on request.",
    "Internet messages cannot be guaranteed to be secure or free of errors. The sender therefore "
    "disclaims responsibility for omissions that arise from their transmission.",
)


def with_slips(text: str, rng: random.Random) -> str:
    """30% of the words of five letters or more have one dropped, swapped, doubled or replaced."""

    def slipped(found: re.Match[str]) -> str:
        word, at = found[0], rng.randrange(1, len(found[0]) - 1)
        one, two = word[at : at + 2]
        change = rng.choice(
            [two, two + one, one * 2 + two, rng.choice(string.ascii_lowercase) + two]
        )
        return word[:at] + change + word[at + 2 :] if rng.random() < 0.3 else word

    return re.sub("[A-Za-z]{5,}", slipped, text)


def dressed(texts: list[str], kind: str, development: bool) -> list[str]:
    rng = random.Random(0)

    def one(wordings: tuple[str, ...]) -> str:
        return rng.choice(wordings[:3] if development else wordings[3:])

    ways = (
        str,
        lambda text: one(LETTERS).format(text),
        lambda text: one(PAGES).format(text),
        lambda text: f"{one(LETTERS).format(text)}\n\n{one(NOTICES)}",
        lambda text: with_slips(text, rng),
    )
    return list(map(ways[KINDS.index(kind)], texts))


def robust_scores(name: str, system: str, seed: int, development: bool) -> list[float]:
    train, (texts, labels) = parts(name, development)
    if system == "TF-IDF with characters":
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        model = make_pipeline(make_union(words, characters), LinearSVC())
    else:
        settings = {"noise": False} if system == "without noise" else {}
        model = TextClassifier(settings=settings, random_state=seed, n_jobs=1)
    model.fit(*train)
    return [model.score(dressed(texts, kind, development), labels) for kind in KINDS]


def messages() -> None:
    """Accuracy in %, after training on clean text."""
    seeds = {"tiercnn": 3, "without noise": 1, "TF-IDF with characters": 1}
    groups = {
        (name, system): [(name, system, seed, DEVELOPMENT) for seed in range(count)]
        for name in SETS
        for system, count in seeds.items()
    }
    lines = [
        [*key, *map(percent, zip(*runs, strict=True))]
        for key, runs in measure_groups(robust_scores, groups).items()
    ]
    print_table(["", "", *KINDS], lines)


if __name__ == "__main__":
    main(messages)
