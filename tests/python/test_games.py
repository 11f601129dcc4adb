"""rollyard.games against python-chess, and against the layouts as docs/games.md gives them."""

import pickle
import random
import subprocess
import sys
from collections import Counter
from itertools import product

import chess
import chess.variant
import numpy as np
import pytest
import rollyard
from rollyard.games import Game, Outcome

GAMES = {name: Game(name) for name in rollyard.games.NAMES}
BOARDS = {"chess": chess.Board, "crazyhouse": chess.variant.CrazyhouseBoard}
START = chess.STARTING_FEN


def documented_labels():
    pairs = [(a, b, abs(a % 8 - b % 8), abs(a // 8 - b // 8)) for a in range(64) for b in range(64)]
    names = chess.SQUARE_NAMES
    moves = [names[a] + names[b] for a, b, x, y in pairs if a != b and (x == y or x * y in (0, 2))]
    promotions = [
        names[a] + names[b] + piece
        for a, b, x, _ in pairs
        if (a // 8, b // 8) in [(1, 0), (6, 7)] and x <= 1
        for piece in "nbrq"
    ]
    drops = [f"{p}@{name}" for p in "PNBRQ" for name in (names[8:56] if p == "P" else names)]
    return moves + promotions + drops


INDICES = {label: index for index, label in enumerate(documented_labels())}
MIRROR = str.maketrans("12345678", "87654321")


def documented_planes(board):
    sides = [board.turn, not board.turn]

    def marked(squares):
        cells = np.unpackbits(np.frombuffer(squares.to_bytes(8, "little"), "u1"), bitorder="little")
        return cells.reshape(8, 8)[:: 1 if board.turn else -1]

    masks = [board.pieces_mask(piece, side) for side in sides for piece in chess.PIECE_TYPES]
    masks += [1 << board.ep_square if board.has_legal_en_passant() else 0, board.checkers_mask()]
    planes = list(map(marked, masks))
    for side in sides:
        planes += [board.has_kingside_castling_rights(side)]
        planes += [board.has_queenside_castling_rights(side)]
    planes += [board.is_repetition(2) + board.is_repetition(3), not board.turn, 1]
    if board.uci_variant == "crazyhouse":
        planes += [marked(board.promoted)]
        planes += [board.pockets[side].count(piece) for side in sides for piece in range(1, 6)]
    else:
        planes += [board.halfmove_clock // 10]
    array = np.empty((len(planes), 8, 8), np.float32)
    for number, plane in enumerate(planes):
        array[number] = plane
    return array


def window_score(white, black, y):
    if not black:
        return [0, 9 - y, y * (y > 2), (y + 2) * (y > 1), (y + 2) * (y > 1)][white]
    if not white:
        return [0, 1 + y, (8 - y) * (y < 6), (10 - y) * (y < 7), (10 - y) * (y < 7)][black]
    mixed = {(1, 1): 5 + abs(3 - y), (2, 1): 4 + y, (3, 1): 5 + y, (1, 2): 10 - y, (1, 3): 11 - y}
    return mixed.get((white, black), 7)


def lichess_phase(board):
    officers = (board.occupied & ~board.pawns & ~board.kings).bit_count()
    black, white = board.occupied_co[chess.BLACK], board.occupied_co[chess.WHITE]
    if officers <= 10:
        return 2 if officers <= 6 else 1
    if min((white & chess.BB_RANK_1).bit_count(), (black & chess.BB_RANK_8).bit_count()) <= 3:
        return 1
    windows = [(0x303 << 8 * rank + file, rank + 1) for rank in range(7) for file in range(7)]
    scores = [window_score((white & w).bit_count(), (black & w).bit_count(), y) for w, y in windows]
    return int(sum(scores) > 150)


def expected_outcome(board):
    if board.is_checkmate():
        return Outcome(-1, -1 if board.turn else 1, "checkmate")
    draws = {
        "insufficient_material": board.is_insufficient_material,
        "stalemate": board.is_stalemate,
        "fifty_moves": board.is_fifty_moves,
        "repetition": board.is_repetition,
    }
    return next((Outcome(0, 0, reason) for reason, holds in draws.items() if holds()), None)


def check_position(position, board):
    assert position.ply == board.ply()
    assert position.outcome() == expected_outcome(board), board.fen()
    assert np.array_equal(position.planes(), documented_planes(board)), board.fen()
    assert position.phase() == lichess_phase(board), board.fen()
    legal = [] if position.outcome() else [move.uci() for move in board.legal_moves]
    indices = {uci: INDICES[uci if board.turn else uci.translate(MIRROR)] for uci in legal}
    assert position.legal_moves() == indices, board.fen()


def pick_move(board, rng):
    """At random, but with the rare kinds of move made common."""
    moves = list(board.legal_moves)
    rare = [m for m in moves if m.promotion or board.is_castling(m) or board.is_en_passant(m)]
    if rare and rng.random() < 0.5:
        return rng.choice(rare)
    if len(board.move_stack) > 1 and rng.random() < 0.15:
        last = board.move_stack[-2]
        if (back := chess.Move(last.to_square, last.from_square)) in moves:
            return back
    return rng.choice(moves)


OPENINGS = [
    START,
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "r3k2r/1P1p1p1p/8/2P1P1P1/1p1p1p2/8/P1P1P1p1/R3K2R b KQkq - 0 30",
    "2n1k3/8/8/3b4/8/2B5/5R2/4K3 w - - 70 90",
]


@pytest.mark.parametrize("name", BOARDS)
@pytest.mark.parametrize("fen", OPENINGS)
def test_random_games_agree_with_python_chess(name, fen):
    rng = random.Random(name + fen)
    for _ in range(10):
        board, position = BOARDS[name](fen), GAMES[name].position(fen)
        while not position.outcome() and len(board.move_stack) < 200:
            move = pick_move(board, rng)
            san, index = board.san(move), position.index(move.uci())
            assert (position.san(index), position.text(index)) == (san, move.uci()), board.fen()
            position = position.play(san)
            board.push(move)
            check_position(position, board)
        fresh = board.fen(en_passant="fen")
        check_position(GAMES[name].position(fresh), BOARDS[name](fresh))


SHUFFLE = "Nf3 Nf6 Ng1 Ng8 "
KINGS_WALK = "Kd8 Kd1 Ke8 Ke1 "


@pytest.mark.parametrize(
    ("name", "fen", "moves", "reason"),
    [
        ("chess", START, "f3 e5 g4 Qh4#", "checkmate"),
        ("chess", START, SHUFFLE * 2, "repetition"),
        ("chess", "7k/8/6K1/8/8/8/8/5Q2 w - - 0 1", "Qf7", "stalemate"),
        ("chess", "7k/8/6K1/8/8/8/8/R7 w - - 98 80", "Ra2", None),
        ("chess", "7k/8/6K1/8/8/8/8/R7 w - - 99 80", "Ra2", "fifty_moves"),
        ("chess", "7k/8/6K1/8/8/8/8/R7 w - - 99 80", "Ra8#", "checkmate"),
        ("chess", "7k/8/6K1/8/8/8/P7/8 w - - 99 80", "a3", None),
        ("chess", "7k/8/8/8/8/8/r7/KN6 w - - 0 1", "Kxa2", "insufficient_material"),
        ("chess", "6bk/8/8/8/8/8/r7/KB6 w - - 0 1", "Bxa2", "insufficient_material"),
        ("chess", "5b1k/8/8/8/8/8/r7/KB6 w - - 0 1", "Bxa2", None),
        ("chess", "6nk/8/8/8/8/8/r7/KN6 w - - 0 1", "Kxa2", None),
        ("chess", "7k/8/8/8/8/8/r7/KNN5 w - - 0 1", "Kxa2", None),
        # A position differs from its like only if en passant is legal: in the second, d4 is pinned.
        ("chess", "4k3/8/8/8/3p4/8/4P3/4K3 w - - 0 1", "e4 " + KINGS_WALK * 2, None),
        (
            "chess",
            "8/8/8/8/k2p3R/8/4P3/4K3 w - - 0 1",
            "e4 " + "Ka5 Kd1 Ka4 Ke1 " * 2,
            "repetition",
        ),
        ("chess", "4k3/8/8/8/8/8/8/4K2R b K - 0 1", KINGS_WALK * 2, None),
        ("crazyhouse", "7k/8/6K1/8/8/8/8/R7[] w - - 99 80", "Ra2", None),
        ("crazyhouse", "7k/8/6K1/8/8/8/8/R7[n] w - - 0 1", "Ra8+", None),
        ("crazyhouse", "7k/8/6K1/8/8/8/8/R7[p] w - - 0 1", "Ra8#", "checkmate"),
        ("crazyhouse", "6bk/8/6K1/8/8/8/8/8[P] w - - 0 1", "@g7#", "checkmate"),
        ("crazyhouse", "7k/8/6K1/8/8/8/8/5Q2[n] w - - 0 1", "Qf7", None),
        ("crazyhouse", "7k/8/6K1/8/8/8/8/5Q2[N] w - - 0 1", "Qf7", "stalemate"),
        ("crazyhouse", "7k/8/8/8/8/8/8/K7[B] w - - 0 1", "", "insufficient_material"),
        ("crazyhouse", "7k/8/8/8/8/8/n~7/K7[] w - - 0 1", "Kxa2", None),
        # Through captures and drops.
        (
            "crazyhouse",
            "4k3/8/8/8/8/8/8/4K3[Rr] w - - 0 1",
            "R@d8+ Kxd8 Kd1 R@e1+ Kxe1 Ke8 " * 2,
            "repetition",
        ),
    ],
)
def test_endings(name, fen, moves, reason):
    board, position = BOARDS[name](fen), GAMES[name].position(fen)
    for san in moves.split():
        assert position.san(san) == san
        board.push_san(san)
        position = position.play(san)
    check_position(position, board)
    assert getattr(position.outcome(), "reason", None) == reason


@pytest.mark.parametrize(
    "fen",
    [
        "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1[QRBNP] w - - 0 1",
        "1n4k1/P1P5/1N6/8/1N3N2/8/8/R3K2R[] w KQ - 0 1",
        "4r2k/8/8/8/8/8/2N1N3/4K3[] w - - 0 1",
    ],
)
def test_san_says_no_more_than_it_must(fen):
    board, position = chess.variant.CrazyhouseBoard(fen), GAMES["crazyhouse"].position(fen)
    written = {uci: position.san(uci) for uci in position.legal_moves()}
    assert written == {move.uci(): board.san(move) for move in board.legal_moves}


def test_only_the_corners_take_castling_rights():
    position = GAMES["chess"].position("r3k2r/8/8/P6P/p6p/8/8/R3K2R w KQkq -", "a6 a3 h6 h3")
    assert {"e1g1", "e1c1"} <= position.legal_moves().keys()
    assert position.planes()[14:18].all()


def test_labels_are_in_the_documented_order():
    assert GAMES["crazyhouse"].labels == tuple(INDICES)
    assert GAMES["chess"].labels == tuple(INDICES)[:1968]
    assert GAMES["connect4"].labels == tuple("1234567")
    assert {name: (game.shape, game.policy_size) for name, game in GAMES.items()} == {
        "chess": ((22, 8, 8), 1968),
        "crazyhouse": ((32, 8, 8), 2272),
        "connect4": ((6, 6, 7), 7),
    }


@pytest.mark.parametrize(
    ("name", "fen"),
    [
        ("chess", "4k2r/1p6/8/P7/8/8/8/4K2R b Kk - 7 9"),
        ("crazyhouse", "n6k/1P4pp/8/8/8/8/6PP/7K[] w - - 0 1"),
        ("connect4", None),
    ],
)
def test_keys_are_equal_just_when_planes_are(name, fen):
    rng = random.Random(name)
    seen = Counter()
    for _ in range(400):
        position = GAMES[name].position(fen)
        for _ in range(8):
            if moves := sorted(position.legal_moves().values()):
                position = position.play(rng.choice(moves[:3] + moves[-3:]))
                seen[position.key, position.planes().astype("u1").tobytes()] += 1
    assert len(seen) == len({key for key, _ in seen}) == len({planes for _, planes in seen})
    assert max(seen.values()) > 1


def test_each_part_of_a_position_is_in_its_key():
    fens = [
        f"r3k2r/8/8/3pP3/8/8/1Q{promoted}6/R3K2R[{pocket}] w {castling} {passed}"
        for promoted, pocket, castling, passed in product(
            ["", "~"], ["", "P", "PP", "p", "N", "q"], ["-", *"KQkq"], ["-", "d6"]
        )
    ]
    assert len({GAMES["crazyhouse"].position(fen).key for fen in fens}) == len(fens)
    game = GAMES["chess"]
    assert game.position(moves=SHUFFLE).key != game.position().key
    assert game.position(moves="e4 e5 Nf3").key == game.position(moves="Nf3 e5 e4").key


def test_phases_for_every_count():
    game = GAMES["chess"]
    opening, ending = game.position(), game.position(OPENINGS[3])
    full, traded = game.position(OPENINGS[1]), game.position("rnb1k3/8/8/8/8/8/8/RNBQK3 w - -")
    phases = [[each.phase(n) for each in (opening, full, traded, ending)] for n in (1, 2, 3, 4, 8)]
    assert phases == [[0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 1, 2], [0, 1, 2, 3], [0, 1, 6, 7]]
    for count, moves in product(range(1, 9), range(60)):
        position = game.position(START.replace("0 1", f"0 {moves + 1}"))
        assert position.phase(count, "move-count") == min(count - 1, moves // round(42.85 / count))


LINES = [
    {(row + i * up, column + i * right) for i in range(4)}
    for row, column in product(range(6), range(7))
    for up, right in [(0, 1), (1, 0), (1, 1), (1, -1)]
    if row + 3 * up < 6 and 0 <= column + 3 * right < 7
]


def connect_four_planes(mover, opponent):
    taken = mover | opponent
    heights = Counter(column for _, column in taken)
    landings = {(heights[column], column) for column in range(7) if heights[column] < 6}
    wins = [
        {cell for line in LINES if len(line - stones) == 1 for cell in line - taken}
        for stones in (mover, opponent)
    ]
    planes = np.zeros((6, 6, 7), np.float32)
    planes[5] = len(taken) % 2
    for plane, cells in zip(planes, [mover, opponent, landings, *wins], strict=False):
        for cell in cells:
            plane[cell] = 1
    return planes, landings


def test_random_games_of_connect_four():
    rng = random.Random(4)
    results = set()
    for number in range(60):
        position, mover, opponent = GAMES["connect4"].position(), set(), set()
        while True:
            planes, landings = connect_four_planes(mover, opponent)
            assert np.array_equal(position.planes(), planes)
            assert position.phase() == min(2, position.ply // 12)
            if (is_lost := any(line <= opponent for line in LINES)) or not landings:
                break
            assert position.legal_moves() == {str(c + 1): c for _, c in landings}
            # Half of the games put off winning, so that some fill the board.
            quiet = [cell for cell in landings if number % 2 and not planes[3][cell]]
            cell = rng.choice(sorted(quiet or landings))
            position, mover, opponent = position.play(cell[1]), opponent, mover | {cell}
        won = Outcome(-1, 1 if position.ply % 2 else -1, "four_in_a_row")
        assert position.outcome() == (won if is_lost else Outcome(0, 0, "full_board"))
        results.add(position.outcome().result)
    assert results == {-1, 0, 1}


@pytest.mark.parametrize(
    ("fen", "message"),
    [
        ("", "a FEN needs the pieces, the side to move"),
        ("4k3/8/8/8/8/8/4K3 w - -", "must have 8 ranks, not 7"),
        ("4k3/8/8/8/8/8/8/4K4 w - -", 'rank 1 of the FEN, "4K4", does not have 8 squares'),
        ("4k3/8/8/8/8/8/8/4K3R w - -", "rank 1 .* does not have 8 squares"),
        ("4k3/8/8/3é4/8/8/8/4K3 w - -", 'rank 5 of the FEN has no piece or count at "é4"'),
        ("4k3/8/8/8/8/8/P~7/4K3 w - -", "rank 2 of the FEN has a promoted pawn"),
        ("8/8/8/8/8/8/8/4K3 w - -", "must give Black one king"),
        ("4k3/8/8/8/8/8/8/3KK3 w - -", "must give White one king"),
        ("P3k3/8/8/8/8/8/8/4K3 w - -", "pawn on the first or last rank"),
        ("4k3/8/8/8/8/8/8/4K3[Q w - -", "pockets do not end with ]"),
        ("4k3/8/8/8/8/8/8/4K3[QK] w - -", 'nothing to drop at "K"'),
        (f"4k3/8/8/8/8/8/8/4K3[{'Q' * 256}] w - -", "more than 32 pieces"),
        ("4k3/8/8/8/8/8/8/4K3 white - -", 'must be w or b, not "white"'),
        ("4k3/8/8/8/8/8/8/4K2R w H -", 'must be - or of KQkq, not "H"'),
        ("4k3/8/8/8/8/8/8/4K2R w Q -", "right Q needs its king and rook at home"),
        ("4k3/8/8/8/8/8/8/4K3 w - e3", 'must be - or on rank 6, not "e3"'),
        ("4k3/8/8/8/8/8/8/4K3 b - e3", "no pawn has just passed .* e3"),
        ("4k3/8/8/8/8/8/4R3/4K3 w - -", "not to move is in check"),
        ("4k3/8/8/8/8/8/8/4K3 w - - -1 1", 'halfmove clock must be from 0 to 99999, not "-1"'),
        ("4k3/8/8/8/8/8/8/4K3 w - - 0 4294967297", "move number must be from 0 to 99999"),
        ("4k3/8/8/8/8/8/8/4K3 w - - 0 1 moves", "more than six fields"),
    ],
)
def test_a_wrong_fen_is_explained(fen, message):
    with pytest.raises(ValueError, match=message):
        GAMES["crazyhouse"].position(fen)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Game("go"), "the games are chess, crazyhouse, connect4"),
        (lambda: GAMES["connect4"].position(START), "connect4 has no FEN"),
        (lambda: GAMES["chess"].position("4k3/8/8/8/8/8/8/4K3[Q] w - -"), "only crazyhouse"),
        (lambda: GAMES["chess"].position(moves="e4 e4"), 'move 2: "e4" is not a legal move'),
        (lambda: GAMES["chess"].position(moves=SHUFFLE * 3), r"move 9: .* end .* \(repetition\)"),
        (lambda: GAMES["connect4"].position(moves=[0] * 7), "move 7: index 0 is not a legal"),
        (lambda: GAMES["connect4"].position().play(65536), "index 65536 is not a legal"),
        (lambda: GAMES["connect4"].position().text(-1), "index -1 is not a legal"),
        (lambda: GAMES["chess"].position().phase(9), "1 to 8 phases, not 9"),
        (lambda: GAMES["chess"].position().phase(3, "lichess"), "material or move-count"),
    ],
)
def test_other_mistakes_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_move_has_several_spellings():
    position = GAMES["crazyhouse"].position("4k3/8/8/8/8/8/8/4K3[p] b - -")
    index = INDICES["P@d7"]
    spellings = ["P@d2", "@d2", "P@d2+", "@d2+!?", index, np.int16(index)]
    assert {position.index(move) for move in spellings} == {index}


def test_a_position_is_pickled_with_its_past():
    position = GAMES["chess"].position(START.replace("0 1", "0 7"), SHUFFLE)
    copy = pickle.loads(pickle.dumps(position))
    assert (copy.ply, copy.key) == (position.ply, position.key)
    for move in SHUFFLE.split():
        copy = copy.play(move)
    assert copy.outcome().reason == "repetition"


def test_only_planes_need_numpy():
    script = (
        "import sys, rollyard; position = rollyard.games.Game('chess').position(moves='e4');"
        "print(len(position.legal_moves()), 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "20 False\n"
