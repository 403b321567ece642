"""Zhang and LeCun's data augmentation: some words of a text give way to WordNet synonyms."""

import gzip
import random
import re
from collections import Counter, defaultdict
from pathlib import Path


class Thesaurus:
    def __init__(self, wordnet: Path) -> None:
        shared: dict[str, Counter[str]] = defaultdict(Counter)
        for path in sorted(wordnet.glob("data.*")):
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
                for fields in (line.split() for line in file if not line.startswith(" ")):
                    listed = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
                    words = [word.partition("(")[0].replace("_", " ").lower() for word in listed]
                    for word in words:
                        shared[word].update(other for other in words if other != word)
        # The data files do not say which sense is commonest, so shared senses rank the synonyms.
        self.synonyms = {
            word: [other for other, _ in counts.most_common()]
            for word, counts in shared.items()
            if counts and len(word) > 2  # WordNet knows "it", "in" and "as" only as abbreviations
        }

    def reworded(self, text: str) -> str:
        pieces = re.split(r"([a-z]+)", text.lower())
        places = [place for place, piece in enumerate(pieces) if piece in self.synonyms]
        for place in random.sample(places, _geometric(len(places))):
            choices = self.synonyms[pieces[place]]
            pieces[place] = choices[_geometric(len(choices) - 1)]
        return "".join(pieces)


def _geometric(most: int) -> int:
    """From 0 to `most`, each number half as likely as the one before."""
    return random.choices(range(most + 1), [0.5**number for number in range(most + 1)])[0]
