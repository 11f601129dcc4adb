"""Exported games and samples against python-chess, and against Connect Four's rules in Python."""

import itertools
import re

import chess
import numpy
import pytest

from tests.support.selfplay import SelfPlay, exported_bytes, read_arrays, read_pgn

FAST = "simulated:0ms+0us"
GAPS = ["--quick-share", 0.3, "--quick-simulations", 2, "--opening-plies", 4]
TYPES = {
    "x": "int16",
    "y_value": "int16",
    "y_policy": "float32",
    "y_best_move_q": "float32",
    "plys_to_end": "int16",
    "phase_vector": "int16",
    "start_indices": "int32",
}
SCORES = {"1-0": 1, "1/2-1/2": 0, "0-1": -1}


def list_labels():
    """In the order of docs/games.md."""

    def is_reached(source, target):
        files, ranks = abs(source % 8 - target % 8), abs(source // 8 - target // 8)
        return source != target and (files == ranks or files * ranks in (0, 2))

    pairs = list(itertools.product(chess.SQUARES, repeat=2))
    moves = [chess.Move(*pair) for pair in pairs if is_reached(*pair)]
    for ranks in [(1, 0), (6, 7)]:
        moves += [
            chess.Move(source, target, piece)
            for source, target in pairs
            if (source // 8, target // 8) == ranks and abs(source % 8 - target % 8) <= 1
            for piece in range(chess.KNIGHT, chess.KING)
        ]
    moves += [
        chess.Move(square, square, drop=piece)
        for piece in range(chess.PAWN, chess.KING)
        for square in (range(8, 56) if piece == chess.PAWN else chess.SQUARES)
    ]
    return {(m.from_square, m.to_square, m.promotion, m.drop): i for i, m in enumerate(moves)}


LABELS = list_labels()


def label_of(board, move):
    mirror = 0 if board.turn else 56
    return LABELS[move.from_square ^ mirror, move.to_square ^ mirror, move.promotion, move.drop]


def split_games(directory):
    """Checks what holds for any game. Gives each game's moves, result, reason and rows by ply."""
    arrays, attributes = read_arrays(directory)
    assert {name: arrays[name].dtype for name in TYPES} == TYPES
    samples, starts = attributes["samples"], arrays["start_indices"]
    assert {len(arrays[name]) for name in TYPES if name != "start_indices"} == {samples}
    assert (len(starts), starts[0], attributes["format_version"]) == (attributes["games"], 0, 1)
    assert numpy.allclose(arrays["y_policy"].sum(axis=1), 1, atol=1e-4)
    assert (abs(arrays["y_best_move_q"]) <= 1).all()
    assert arrays["game_plies"].sum() == len(arrays["moves"])
    all_moves = numpy.split(arrays["moves"], arrays["game_plies"][:-1].cumsum())
    games = []
    for index, rows in enumerate(numpy.split(numpy.arange(samples), starts[1:])):
        moves, result = all_moves[index].tolist(), arrays["game_result"][index]
        plies = arrays["sample_ply"][rows]
        assert (arrays["sample_game"][rows] == index).all()
        assert (numpy.diff(plies) > 0).all()
        assert (plies < len(moves)).all()
        assert (arrays["plys_to_end"][rows] == len(moves) - plies).all()
        assert (arrays["y_value"][rows] == numpy.where(plies % 2, -result, result)).all()
        reason = attributes["end_reasons"][arrays["game_end_reason"][index]]
        games.append((moves, result, reason, dict(zip(plies.tolist(), rows, strict=True))))
    return arrays, games


def check_planes(planes, board):
    squares = planes.reshape(-1, 8, 8)[:, :: 1 if board.turn else -1].reshape(-1, 64)
    sides = [board.turn, not board.turn]
    masks = [board.pieces_mask(piece, side) for side in sides for piece in chess.PIECE_TYPES]
    bits = numpy.unpackbits(numpy.array(masks, "<u8").view("u1"), bitorder="little")
    assert (squares[:12].ravel() == bits).all()
    if board.uci_variant == "crazyhouse":
        held = [board.pockets[side].count(piece) for side in sides for piece in range(1, 6)]
        assert numpy.equal(squares[-10:].T, held).all()


def ending_of(board):
    """The reason and the score, if the rules end the game here."""
    if board.is_checkmate():
        return "checkmate", -1 if board.turn else 1
    draws = {
        "insufficient_material": board.is_insufficient_material,
        "stalemate": board.is_stalemate,
        "fifty_moves": board.is_fifty_moves,
        "repetition": board.is_repetition,
    }
    return next(((reason, 0) for reason, holds in draws.items() if holds()), None)


@pytest.mark.parametrize(
    ("game", "flags", "reasons"),
    [
        ("chess", ["--games", 6, "--resign-below=-1"], {"checkmate"}),
        ("crazyhouse", ["--games", 8, "--resign-below=-1"], {"checkmate"}),
        ("chess", ["--games", 12, "--max-plies", 21, "--resign-below=-0.1"], {"resignation"}),
        ("crazyhouse", ["--games", 2, "--max-plies", 9, "--resign-below=-1"], {"ply_limit"}),
    ],
)
def test_samples_match_the_games_that_python_chess_replays(tmp_path, game, flags, reasons):
    job = SelfPlay(tmp_path, game, [FAST] * 2, simulations=32)
    job.run("--seed", 1, "--phase-rule", "move-count", *GAPS, *flags)
    arrays, games = split_games(tmp_path)
    for record, (moves, result, reason, rows) in zip(read_pgn(tmp_path), games, strict=True):
        board = record.board()
        assert board.uci_variant == game
        for ply, (move, label) in enumerate(zip(record.mainline_moves(), moves, strict=True)):
            assert label_of(board, move) == label
            assert not ending_of(board)
            if (row := rows.get(ply)) is not None:
                check_planes(arrays["x"][row], board)
                legal = {label_of(board, each) for each in board.legal_moves}
                assert label in set(arrays["y_policy"][row].nonzero()[0]) <= legal
                assert arrays["phase_vector"][row] == (ply // 2 >= 21)
            board.push(move)
        unfinished = ("resignation", -1 if board.turn else 1) if result else ("ply_limit", 0)
        assert (ending_of(board) or unfinished) == (reason, result)
        assert (record.headers["EndReason"], SCORES[record.headers["Result"]]) == (reason, result)
    assert reasons <= {reason for _, _, reason, _ in games}
    assert 0 < len(arrays["x"]) < len(arrays["moves"])


def test_the_pgn_is_in_export_format(tmp_path):
    SelfPlay(tmp_path, "crazyhouse").run("--games", 3, "--seed", 2, "--max-plies", 80)
    text = (tmp_path / "games.pgn").read_text()
    tags = "Event Site Date Round White Black Result EndReason PlyCount Termination Variant"
    assert re.findall(r"^\[(\w+) ", text, re.MULTILINE) == tags.split() * 3
    assert 70 < max(map(len, text.splitlines())) < 80
    for movetext, game in zip(text.split("\n\n")[1::2], read_pgn(tmp_path), strict=True):
        written = game.board().variation_san(game.mainline_moves())
        assert movetext.split() == [*written.split(), game.headers["Result"]]


def has_four(stones):
    return any(
        all((row + i * up, column + i * right) in stones for i in range(4))
        for row, column in stones
        for up, right in [(0, 1), (1, 0), (1, 1), (1, -1)]
    )


def test_samples_match_games_of_connect_four(tmp_path):
    flags = ["--games", 60, "--seed", 3, "--resign-below=-1", "--opening-plies", 12]
    job = SelfPlay(tmp_path, models=[FAST] * 3).run(*GAPS[:4], *flags)
    arrays, games = split_games(tmp_path)
    for moves, result, reason, rows in games:
        stones, heights = [set(), set()], [0] * 7
        for ply, column in enumerate(moves):
            assert heights[column] < 6
            assert not has_four(stones[1 - ply % 2])
            if (row := rows.get(ply)) is not None:
                seen = [set(map(tuple, numpy.argwhere(plane))) for plane in arrays["x"][row, :2]]
                assert seen == [stones[ply % 2], stones[1 - ply % 2]]
                assert all(heights[each] < 6 for each in arrays["y_policy"][row].nonzero()[0])
                assert arrays["phase_vector"][row] == min(ply // 12, 2)
            stones[ply % 2].add((heights[column], column))
            heights[column] += 1
        assert result == has_four(stones[0]) - has_four(stones[1])
        assert reason == ("four_in_a_row" if result else "full_board")
        assert result or len(moves) == 42
    assert {bool(rows) for *_, rows in games} == {True, False}
    assert not (tmp_path / "games.pgn").exists()
    summary, results = job.summary(), arrays["game_result"].tolist()
    assert (summary["samples"], summary["plies"]) == (len(arrays["x"]), len(arrays["moves"]))
    assert summary["results"] == {
        name: results.count(score)
        for name, score in {"first_wins": 1, "draws": 0, "second_wins": -1}.items()
    }


def test_a_seed_gives_the_same_bytes_however_the_games_are_shared_out(tmp_path):
    def play(seed, threads, boards):
        job = SelfPlay(tmp_path / f"{seed}-{threads}-{boards}", "crazyhouse", [FAST] * 2)
        flags = ["--seed", seed, "--threads", threads, "--parallel-games", boards]
        return exported_bytes(job.run("--games", 7, "--max-plies", 50, *GAPS, *flags).output)

    first = play(1, 1, 1)
    assert first == play(1, 2, 3) == play(1, 5, 16)
    assert first["games.pgn"] != play(2, 1, 1)["games.pgn"]


@pytest.mark.parametrize(("chunks", "boards"), [(5, 3), (1, 8), (2, 300)])
def test_a_budget_of_chunks_is_met_with_whole_games(tmp_path, chunks, boards):
    SelfPlay(tmp_path).run("--chunks", chunks, "--parallel-games", boards, "--seed", 4)
    arrays, games = split_games(tmp_path)
    assert all(list(rows) == list(range(len(moves))) for moves, _, _, rows in games)
    assert (numpy.diff(arrays["game_number"]) > 0).all()
    last_games = dict(zip(arrays["game_number"] % boards, arrays["game_plies"], strict=True))
    assert len(last_games) == min(boards, chunks * 128)
    assert len(arrays["x"]) - sum(map(int, last_games.values())) < chunks * 128 <= len(arrays["x"])
