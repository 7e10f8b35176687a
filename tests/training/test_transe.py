"""The model, its negatives and its ranking, against plain loops and figures worked out on paper."""

import numpy as np
import pytest
import torch

from rankproof.training import Graph, MarginLoss, Tester, TransE, TripleLoader, generate_graph
from rankproof.training.sampling import Batch

GRAPH = generate_graph()


def small_graph(entities, train):
    triples = np.array(train)
    return Graph([f"e{n}" for n in range(entities)], ["r"], triples, triples[:1], triples[:1])


def negatives(loader):
    heads, _, tails = (torch.cat(column) for column in zip(*loader, strict=True))
    return heads, tails


@pytest.mark.parametrize(("p_norm", "norm_flag", "distance"), [(1, False, 9), (2, False, 41**0.5), (1, True, 1.4)])
def test_distance(p_norm, norm_flag, distance):
    model = TransE(2, 1, dim=2, p_norm=p_norm, norm_flag=norm_flag)
    model.load_state_dict({"entities": torch.tensor([[3.0, 4], [0, 1]]), "relations": torch.tensor([[1.0, 2]])})
    if norm_flag:
        model.relations.data = torch.tensor([[0.0, 2]])
    assert model(torch.tensor([0]), torch.tensor([0]), torch.tensor([1])).item() == pytest.approx(distance)


def test_loss_is_the_mean_hinge_plus_regularisation():
    model = TransE(3, 1, dim=1, norm_flag=False)
    model.load_state_dict({"entities": torch.tensor([[0.0], [2], [9]]), "relations": torch.tensor([[1.0]])})
    batch = Batch(torch.tensor([[0, 0, 0]]), torch.tensor([[0]]), torch.tensor([[1, 0, 2]]))  # distances 1, 1 and 8
    assert MarginLoss(model, margin=3)(batch).item() == 1.5
    assert MarginLoss(model, 3, regul_rate=0.9)(batch).item() == pytest.approx(1.5 + 0.9 * (0 + 1 + 85 / 3) / 3)


@pytest.mark.parametrize(("batch_size", "ranks"), [(256, 2), (256, 3), (3491, 3), (2, 5)])
def test_ranks_share_the_very_batches_of_one_rank(batch_size, ranks):
    loader = TripleLoader(GRAPH, batch_size, sampling="bernoulli", seed=3)
    seen = []
    for (whole, _), *parts in zip(loader.shares(7), *(loader.shares(7, r, ranks) for r in range(ranks)), strict=True):
        assert [share for _, share in parts if share] == [len(p.heads) / len(whole.heads) for p, s in parts if s]
        for column, pieces in zip(whole, zip(*(part for part, share in parts if share), strict=True), strict=True):
            assert torch.equal(column, torch.cat(pieces))
        seen += torch.stack([column[:, 0] for column in whole], 1).tolist()
    assert sorted(seen) == sorted(GRAPH.train.tolist())


def test_negatives_are_never_training_triples_however_few_are_left():
    graph = small_graph(12, [(head, 0, 0) for head in range(12) if head not in (4, 9)])
    heads, tails = negatives(TripleLoader(graph, neg_ent=200))
    swapped = tails[:, 1:] == 0
    assert set(heads[:, 1:][swapped].tolist()) == {4, 9}
    assert set(tails[:, 1:][~swapped].tolist()) == set(range(1, 12))


@pytest.mark.parametrize(("sampling", "odds"), [("uniform", 0.5), ("bernoulli", 0.8)])
def test_bernoulli_swaps_the_head_of_a_one_to_many_relation(sampling, odds):
    graph = small_graph(20, [(0, 0, tail) for tail in range(1, 5)])  # 4 tails a head, 1 head a tail
    heads, _ = negatives(TripleLoader(graph, neg_ent=2000, sampling=sampling))
    assert (heads[:, 1:] != 0).float().mean().item() == pytest.approx(odds, abs=0.02)


def places_by_loop(model, graph, typed):
    known = {tuple(triple) for split in (graph.train, graph.valid, graph.test) for triple in split.tolist()}
    for triple in graph.test.tolist():
        for side in (0, 2):
            allowed = {row[side] for row in graph.train.tolist() if row[1] == triple[1]}
            rivals = [(*triple[:side], entity, *triple[side + 1 :]) for entity in range(len(graph.entities))]
            rivals = [rival for rival in rivals if rival not in known and (not typed or rival[side] in allowed)]
            true, *others = model(*torch.tensor([triple, *rivals]).T).tolist()
            yield 1 + sum(other < true for other in others) + sum(other == true for other in others) / 2


@pytest.mark.parametrize("suffix", ["", "_type"])
def test_ranking_agrees_with_a_plain_loop_where_ties_abound(suffix):
    random = np.random.default_rng(0)
    triples = np.unique(random.integers(0, [25, 3, 12], (150, 3)), axis=0)
    graph = Graph(range(25), range(3), *np.split(random.permutation(triples), [80, 100]))
    model = TransE(25, 3, dim=3, norm_flag=False)
    for table in model.parameters():
        table.data = torch.from_numpy(random.integers(0, 3, table.shape)).float()
    places = np.array(list(places_by_loop(model, graph, suffix)))
    expected = {"mr": places.mean(), "mrr": (1 / places).mean(), "hits@7": (places <= 7).mean()}
    expected = {name + suffix: value for name, value in expected.items()}
    assert Tester(model, graph, expected).run_link_prediction() == pytest.approx(expected)


@pytest.mark.parametrize(("value", "place"), [(1.0, 108.5), (float("nan"), 216)])
def test_a_collapsed_model_is_not_flattered(value, place):
    model = TransE(216, 26)
    for table in model.parameters():
        table.data.fill_(value)
    assert Tester(model, GRAPH).run_link_prediction()["mr"] == place
