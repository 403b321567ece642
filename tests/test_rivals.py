"""The comparison systems of experiments/: each learns, and their shortcuts change nothing."""

import pickle
import random

import numpy as np
import pytest
import torch
from compare import filled
from rivals import char_convnet, dcnn
from rivals.averaged_vectors import AveragedVectors
from rivals.bag_of_centroids import BagOfCentroids
from rivals.bag_of_words import BagOfWords
from rivals.bilstm import BiLstm
from rivals.char_convnet import CharConvNet
from rivals.dcnn import Dcnn
from rivals.interface import accuracy
from rivals.ours import Recipe
from rivals.paragraph_vectors import ParagraphVectors
from rivals.rntn import TWO_CLASSES, Rntn
from rivals.thesaurus import Thesaurus
from support import CUES, FILLER, SMALL, fruit

KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors

_TINY_CONVNET = {"maps": 24, "units": 64, "epochs": 10, "batch_size": 16, "learning_rate": 0.01}
SYSTEMS = {
    "tiercnn": lambda vectors, _: Recipe(**SMALL, vectors=vectors, epochs=10),
    "bag of words": lambda *_: BagOfWords(),
    "bag of centroids": lambda vectors, _: BagOfCentroids(vectors, clusters=25),
    "averaged vectors": lambda vectors, _: AveragedVectors(vectors),
    "paragraph vectors": lambda *_: ParagraphVectors(),
    "ConvNet": lambda *_: CharConvNet(**_TINY_CONVNET),
    "ConvNet, thesaurus": lambda _, thesaurus: CharConvNet(**_TINY_CONVNET, thesaurus=thesaurus),
    "DCNN": lambda *_: Dcnn(epochs=4),
    "DCNN, one layer": lambda vectors, _: Dcnn(dimensions=16, layers=[(8, 5)], vectors=vectors),
    "BiLSTM": lambda vectors, _: BiLstm(vectors=vectors, units=16, learning_rate=0.2),
}


@pytest.fixture(autouse=True)
def _one_thread():
    """As in the comparison. More threads add in another order, which sends training elsewhere."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    words, made = [*FILLER, *(cue for cues in CUES.values() for cue in cues)], KeyedVectors(20)
    made.add_vectors(words, np.random.default_rng(0).standard_normal((len(words), 20)))
    made.save_word2vec_format(str(path := tmp_path_factory.mktemp("v") / "words.bin"), binary=True)
    return path


@pytest.fixture(scope="module")
def thesaurus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wordnet")
    (folder / "data.adj").write_text(
        "  1 A licence line.\n"
        "01 00 a 03 Ripe(p) 0 full_grown 0 mature 0 000 | a gloss\n"
        "02 00 a 02 mature 0 ripe 1 000 | another\n"
        "03 00 n 02 IT 0 computing 0 000 | an abbreviation\n"
    )
    return Thesaurus(folder)


def short(rows, seed):
    """Each text is its label's cue word among two others."""
    rng, labels = random.Random(seed), fruit(rows)[1]
    words = [[rng.choice(CUES[label]), *rng.choices(FILLER, k=2)] for label in labels]
    return [" ".join(rng.sample(each, 3)) for each in words], labels


@pytest.mark.filterwarnings("ignore:Sparse invariant")
@pytest.mark.parametrize("name", SYSTEMS)
def test_it_learns(name, vectors, thesaurus):
    system = SYSTEMS[name](vectors, thesaurus)
    assert not system.fit(short(600, 0), short(60, 1)).cut_short
    assert accuracy(pickle.loads(pickle.dumps(system)), short(90, 2)) >= 0.9
    assert len(system.predict(["", "unheard-of words"])) == 2


def negated(rng):
    """A tree whose label no sum of its words gives: `not` reverses what follows it."""
    is_good = rng.random() < 0.5
    tree = "(4 fine)" if is_good else "(0 poor)"
    for word in rng.choices(["not", "very"], k=rng.randint(1, 2)):
        is_good ^= word == "not"
        tree = f"({4 * is_good} (2 {word}) {tree})"
    return tree, TWO_CLASSES[str(4 * is_good)]


def test_the_rntn_learns_negation():
    rng, system = random.Random(0), Rntn(label_of=TWO_CLASSES, epochs=10)
    train, valid, test = (
        tuple(zip(*(negated(rng) for _ in range(300)), strict=True)) for _ in "abc"
    )
    system.fit(train, valid)
    ungraded = [tree.replace("(0", "(2").replace("(4", "(2") for tree in test[0]]
    assert accuracy(system, (ungraded, test[1])) == 1


def test_trees_by_height_equal_trees_by_recursion():
    texts = ["(1 (2 a) (3 (4 (2 b) (0 c)) (2 a)))", "(3 b)", "(0 (1 (2 c) (2 a)) (1 (2 b) (2 b)))"]
    system = Rntn(size=4)
    system.start((texts, [1, 3, 0]))
    network, trees = system.network, list(map(system.encode, texts))
    torch.nn.init.normal_(network.words)
    tensor = torch.nn.init.normal_(network.tensor).view(8, 4, 8)

    def vector(tree, node):
        if node.height == 0:
            return network.words[node.left].tanh()
        both = torch.cat([vector(tree, tree[node.left]), vector(tree, tree[node.right])])
        return (torch.einsum("i,ikj,j->k", both, tensor, both) + network.matrix(both)).tanh()

    assert "".join(node.grade for node in trees[0]) == "2204231"
    expected = torch.stack([network.output(vector(tree, node)) for tree in trees for node in tree])
    torch.testing.assert_close(network.at_every_node(trees), expected)


def test_a_grouped_convolution_equals_convolving_each_row_and_folding():
    layer = dcnn.Network(torch.zeros(3, 4), [(3, 2), (2, 5)], 2, 2).convolutions[1]
    below = torch.randn(1, 2 * 2, 6)  # (sentences, rows x maps, length)
    by_row = [
        torch.nn.functional.conv1d(row, filters, padding=1)
        for row, filters in zip(below.split(2, 1), layer.weight.split(2, 1), strict=True)
    ]
    torch.testing.assert_close(layer(below), sum(by_row) + layer.bias[:, None])
    assert dcnn.k_max(torch.tensor([5, 1, 9, 0, 7]), 3).tolist() == [5, 9, 7]


@pytest.mark.parametrize("length", [0, 1, 27, 28, 500, 900, 1014])
def test_skipping_the_padding_changes_no_logit(length):
    network = char_convnet.Network(8, 16, 3).eval()
    texts = [torch.randint(0, 70, [length]).tolist(), [5] * (length // 2)]
    torch.testing.assert_close(network(texts), network(texts, char_convnet.FRAMES))


def test_the_large_convnet_has_the_published_shape():
    with torch.device("meta"):
        network = char_convnet.Network(**char_convnet.LARGE, classes=2)
    assert network.convolutions[0].weight.shape == (1024, 69, 7)
    assert network.dense[1].weight.shape == (2048, 34_816)


def test_the_thesaurus_prefers_few_changes_and_near_synonyms(thesaurus):
    random.seed(0)
    texts = [thesaurus.reworded("It is Ripe.") for _ in range(3000)]
    shares = [texts.count(f"it is {word}.") / 3000 for word in ("ripe", "mature", "full grown")]
    assert shares == pytest.approx([2 / 3, 2 / 9, 1 / 9], abs=0.03)


def test_the_time_limit_cuts_training_short():
    fit = Dcnn(seconds=1e-9).fit(fruit(300), fruit(30, seed=1))
    assert fit.cut_short
    assert fit.curve[-1][0] < 1


def test_tables_replace_those_on_the_page_and_nothing_else():
    page = "Prose.\n\n<!-- a -->\n| old |\n| --- |\n\n<!-- b -->\n\n| other |\n"
    expected = "Prose.\n\n<!-- a -->\n| 1 |\n\n<!-- b -->\n| 2 |\n\n| other |\n"
    assert filled(page, {"a": "| 1 |\n", "b": "| 2 |\n"}) == expected
