"""The history of a model's champions, and the only way in which olai moves that alias.

An alias has no compare-and-swap, but a run's parameter can be written only once. So the history is the numbered
parameters of a run: of two promotions at once only one writes the next number, and the other must look again.
The alias follows the last entry. A metric counts the entries applied to it, which tells an entry whose
writer died (finish it) from an alias that someone has since moved in the MLflow UI (record it).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from olai.registry.bundles import is_damaged
from olai.registry.connection import connect, unless_missing
from olai.registry.runs import close_run, new_record_run
from olai.registry.versions import find_version, get_model
from olai.schemas.errors import OlaiError
from olai.schemas.versions import ACCEPTED_TAG, CHAMPION, Action, Move, Version

HISTORY_TAG = "olai.history"
APPLIED_METRIC = "entries_applied"
MAX_REASON = 1000


class ChampionChanged(Exception):
    """The champion changed while a move was being decided."""


@dataclass(frozen=True)
class History:
    name: str
    moves: tuple[Move, ...]
    """Oldest first."""

    @property
    def champion(self) -> int | None:
        return self.moves[-1].version if self.moves else None

    def was_champion(self, number: int) -> bool:
        return any(move.version == number for move in self.moves)

    def last_by_person(self, versions: Sequence[Version]) -> Move | None:
        accepted = {version.number for version in versions if ACCEPTED_TAG in version.tags}
        return next((m for m in reversed(self.moves) if m.action != "promoted" or m.version in accepted), None)

    def anchor(self, versions: Sequence[Version]) -> Version | None:
        """The last champion that a person chose, or else the first. If that was deleted, the one after it."""
        chosen, by_number = self.last_by_person(versions), {version.number: version for version in versions}
        since = self.moves[self.moves.index(chosen) if chosen else 0 :]
        return next((by_number[move.version] for move in since if move.version in by_number), None)

    def rollback_targets(self) -> list[int]:
        """The versions to which one rollback after another would return. Some may have been deleted."""
        stack: list[int] = []
        for move in self.moves:
            if move.action == "rolled back" and move.version in stack:
                while stack[-1] != move.version:
                    stack.pop()
            elif move.version is not None:
                stack.append(move.version)
        return [number for number in dict.fromkeys(reversed(stack)) if number != self.champion]


def new_history_run(name: str) -> str:
    close_run(run_id := new_record_run(name, "history of champions", {}))
    return run_id


def read_history(name: str) -> History:
    """The history as it stands, with any move made in MLflow since its last entry. Writes nothing."""
    model, run = get_model(name), _find_history_run(name)
    moves = _moves(run)[: _applied(run)] if run else ()
    if run and _moves(run)[len(moves) :] and _moves(run)[-1].version == model.champion:
        moves = _moves(run)
    history = History(name, moves)
    if history.champion == model.champion:
        return history
    return History(
        name, (*moves, _move(history, "moved in MLflow", model.champion, "The alias was changed in MLflow."))
    )


def synced_history(name: str) -> History:
    """The history once it and the alias agree: what to decide a move on."""
    while True:
        run = _history_run(name)
        history, alias = History(name, _moves(run)), get_model(name).champion
        if _applied(run) < len(history.moves):
            _apply(history, run.info.run_id, unless_moved=alias != history.moves[-1].previous)
        elif alias == history.champion:
            return history
        else:  # if a newer entry moved the alias, it has taken this number, and nothing is written
            move = _move(history, "moved in MLflow", alias, "The alias was changed in MLflow.")
            _append(history, move, run.info.run_id)


def move_champion(history: History, action: Action, version: int, reason: str) -> None:
    """Raises `ChampionChanged` unless `history` is still the whole of it."""
    if synced_history(history.name) != history:
        raise ChampionChanged
    if not _append(history, _move(history, action, version, reason), _history_run(history.name).info.run_id):
        raise ChampionChanged
    synced_history(history.name)


def roll_back(name: str) -> Move:
    """Return to the champion before this one. If another move gets in first, this one is refused, not repeated."""
    history, model = synced_history(name), get_model(name)
    earlier = (version for number in history.rollback_targets() if (version := find_version(model, number)))
    damaged = []
    for version in earlier:
        if not is_damaged(version):
            break
        damaged.append(f" {version} is damaged.")
    else:
        advice = f"`olai promote {name}/N --force` makes any version the champion."
        raise OlaiError(f"{name} has no earlier champion to return to.{''.join(damaged)} {advice}")
    target = version.number
    reason = f"Rolled back from version {history.champion}." if history.champion else "The alias was put back."
    reason += "".join(damaged)
    try:
        move_champion(history, "rolled back", target, reason)
    except ChampionChanged:
        raise OlaiError(f"The champion of {name} changed just now. See `olai models {name}`, then try again.") from None
    return _move(history, "rolled back", target, reason)


def _move(history: History, action: Action, version: int | None, reason: str) -> Move:
    return Move(
        action=action, version=version, previous=history.champion, reason=reason[:MAX_REASON], at=datetime.now(UTC)
    )


def _moves(run: Run) -> tuple[Move, ...]:
    return tuple(Move.model_validate_json(entry) for _, entry in sorted(run.data.params.items()))


def _applied(run: Run) -> int:
    return int(run.data.metrics.get(APPLIED_METRIC, 0))


def _append(history: History, move: Move, run_id: str) -> bool:
    key, entry = f"{len(history.moves) + 1:06}", move.model_dump_json()
    with connect() as client:
        try:
            client.log_param(run_id, key, entry)
        except MlflowException:
            if key not in client.get_run(run_id).data.params:
                raise
        return bool(client.get_run(run_id).data.params[key] == entry)


def _apply(history: History, run_id: str, unless_moved: bool) -> None:
    """Point the alias at the last entry. If this process stalled while others went on, put right what it undid."""
    with connect() as client:
        while not unless_moved and find_version(get_model(history.name), history.champion):
            client.set_registered_model_alias(history.name, CHAMPION, str(history.champion))
            if (latest := History(history.name, _moves(client.get_run(run_id)))) == history:
                break
            history = latest
        client.log_metric(run_id, APPLIED_METRIC, len(history.moves), step=len(history.moves))


def _find_history_run(name: str) -> Run | None:
    with connect() as client:
        run_id = client.get_registered_model(name).tags.get(HISTORY_TAG)
    return unless_missing(lambda client: client.get_run(run_id)) if run_id else None


def _history_run(name: str) -> Run:
    """The run that holds the model's history, ready for writing even if it was deleted in the MLflow UI."""
    get_model(name)
    with connect() as client:
        if (run := _find_history_run(name)) is None:
            client.set_registered_model_tag(name, HISTORY_TAG, run_id := new_history_run(name))
            return client.get_run(run_id)
        if run.info.lifecycle_stage == "deleted":
            if client.get_experiment(run.info.experiment_id).lifecycle_stage == "deleted":
                client.restore_experiment(run.info.experiment_id)
            client.restore_run(run.info.run_id)
        return run
