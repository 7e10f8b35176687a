"""Graph files as people save them."""

import numpy as np
import pytest

from rankproof.model.common.errors import UsageError
from rankproof.training import lines, read_graph
from tests.support import SHARED, require

TRIPLES = [(f"Zoë {n % 9}", f"likes{n % 4}", f"Zoë {n % 7}") for n in range(80)]
OPENKE = {
    "entity2id.txt": "3\r\nc\t2\r\nNew York\t0\r\nb\t1\r\n",
    "relation2id.txt": "2\nr\t0\ns\t1\n",
    "train2id.txt": "2\n0 2 1\n1 0 0\n",
    "valid2id.txt": "1\n1\t2\t0 \n\n",
    "test2id.txt": "2 0 1",
    "type_constrain.txt": "2\n1\t2\t0\t2\n1\t1\t2\n0\t1\t1\n0\t1\t0\n",
}


def text(form, start="", triples=TRIPLES):
    return start + "".join(form.format(*triple, n=n) for n, triple in enumerate(triples))


def read_text(folder, content):
    (folder / "graph.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_graph(folder / "graph.txt")


def read_folder(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode())
    return read_graph(folder)


def named(graph):
    rows = np.concatenate([graph.train, graph.valid, graph.test])
    return sorted((graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in rows)


FORMS = {
    "tabs": text("{}\t{}\t{}\n"),
    "windows": text("{}\t{}\t{}\r\n", "\ufeff"),
    "old mac": text("{}\t{}\t{}\r"),
    "commas and spaces": text("{}, {}, {}\n\n"),
    "quoted": text('"{}";"{}";"{}"\n'),
    "spreadsheet": text(",{},{},{},,\n", "My graph,,,,,\n,,,,,\n,Head,Relation,Tail,,\n") + ",,,,,\n",
    "other order and more columns": text("{n},{0},{2},{1}\n", "id,subject,object,predicate\n"),
    "comments": text("{}\t{}\t{}\n", "# made on Monday\n"),
    "decomposed accents": text("{}\t{}\t{}\n", triples=[(h.replace("ë", "e\u0308"), r, t) for h, r, t in TRIPLES]),
    "no-break spaces": text("{}\t{}\t{}\n", triples=[(h.replace(" ", "\xa0"), r, t) for h, r, t in TRIPLES]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_triples(tmp_path, form):
    graph = read_text(tmp_path, FORMS[form])
    assert named(graph) == sorted(TRIPLES)
    assert (len(graph.train), len(graph.valid), len(graph.test)) == (72, 4, 4)


@pytest.mark.parametrize(
    ("form", "ending"),
    [("{}\t{}\t{}\n", ", USA"), ("{};{};{}\n", ", USA"), ("{} | {} | {}\n", ""), ("{} {}  {}\n", ",1,2")],
    ids=["tabs", "semicolons", "bars", "spaces"],
)
def test_a_mark_in_every_name_is_not_taken_for_the_separator(tmp_path, form, ending):
    """csv.Sniffer gets each of these wrong, since it does not know that a line has three cells."""
    triples = [(f"e{n}{ending}", "r", f"e{n + 1}{ending}") for n in range(1, 30)]
    assert named(read_text(tmp_path, text(form, triples=triples))) == sorted(triples)


def test_a_triple_that_resembles_a_header_is_kept(tmp_path):
    triples = [(f"e{n}", "r", f"e{n + 1}") for n in range(1, 30)]
    assert named(read_text(tmp_path, text("{} {} {}\n", triples=triples))) == sorted(triples)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMS["tabs"] + "\na\tb\n", "graph.txt, line 82: expected a head, a relation and a tail"),
        (text("{}\t{}\t{}\t0.5\n"), "line 1: .* header that names the columns"),
        (text("{0}\t{2}\t{1}\n"), "relations seem to be in the last column"),
        (text("{1}\t{0}\t{2}\n"), "relations seem to be in the first column"),
        (text("{}\t{}\t{}\n", "wer\twas\twen\n"), "line 1: 'wer was wen' may be a header"),
        (FORMS["tabs"].encode("utf-16"), "line 1: this is not UTF-8"),
        ("a\tb\tc\n".encode("utf-16-le"), "line 1: this is not UTF-8"),
        ("a\tb\tc\né\tb\tc\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("", "holds no triples"),
        ("a\tb\tc\n", "splitting it takes 20"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read_text(tmp_path, content)


def test_an_unknown_header_is_noticed_where_most_names_are_used_once(tmp_path):
    sparse = [(f"a{n}", f"r{n % 3}", f"b{n}") for n in range(80)]
    with pytest.raises(UsageError, match="line 1: 'wer was wen' may be a header"):
        read_text(tmp_path, text("{},{},{}\n", "wer,was,wen\n", sparse))


@pytest.mark.parametrize("slip", ["Likes0", "likes0.", "\uff4cikes0"])
def test_names_that_look_alike_stay_apart_with_a_warning(tmp_path, caplog, slip):
    assert slip in read_text(tmp_path, FORMS["tabs"] + f"a\t{slip}\tb\n").relations
    [warning] = caplog.messages
    assert all(words in warning for words in (repr(slip), "'likes0'", "count as two relations"))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.tsv").open("wb") as file:
        file.truncate(lines.MAX_FILE_BYTES + 1)
    with pytest.raises(UsageError, match="the limit is 256 MiB"):
        read_graph(tmp_path / "huge.tsv")


def test_a_folder_keeps_its_splits(tmp_path):
    with pytest.raises(UsageError, match=r"has no valid\.tsv"):
        read_folder(tmp_path, {"Train.TXT": "a r b\nb r c\n", "test.csv": "c,s,a\n"})
    graph = read_folder(tmp_path, {"dev.tsv": "a\tr\tc\n"})
    assert [split.tolist() for split in (graph.train, graph.valid, graph.test)] == [
        [[0, 0, 1], [1, 0, 2]],
        [[0, 0, 2]],
        [[2, 1, 0]],
    ]


def test_openke_has_the_relation_last(tmp_path):
    graph = read_folder(tmp_path, OPENKE)
    assert graph.entities == ["New York", "b", "c"]
    assert graph.train.tolist() == [[0, 1, 2], [1, 0, 0]]
    assert [side.tolist() for side in graph.type_constraints] == [[[0, 1], [1, 0], [1, 2]], [[0, 0], [1, 2]]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train2id.txt", "3\n0 2 1\n", "line 1: the count is 3, but 1 lines follow"),
        ("train2id.txt", "1\n0 1 2\n", "line 2: '2' is no relation"),
        ("test2id.txt", "1\n\n0 -1 0\n", "line 3: '-1' is no entity id"),
        ("entity2id.txt", "2\na\t0\nb\t0\n", "line 3: id 0 already belongs to 'a'"),
        ("type_constrain.txt", "1\n0\t2\t1\n0\t1\t0\n", "line 2: expected a relation id, a count"),
    ],
)
def test_a_bad_openke_line_is_named(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=f"{name}, {message}"):
        read_folder(tmp_path, OPENKE | {name: content})


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("umls", (135, 46, 5216, 652, 661)),
        ("codex-s", (2034, 42, 32888, 1827, 1828)),
        ("wn18rr-openke", (40943, 11, 86835, 3034, 3134)),
    ],
)
def test_public_graphs_have_their_published_sizes(name, sizes):
    require((SHARED / "graphs" / name).exists(), f"the {name} graph")
    graph = read_graph(SHARED / "graphs" / name)
    assert tuple(map(len, (graph.entities, graph.relations, graph.train, graph.valid, graph.test))) == sizes
