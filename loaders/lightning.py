"""Follows the Lightning `Trainer` that is asking for batches.

Lightning saves a loader's state in every checkpoint, but does not load it after a finished epoch, or once
`estimated_stepping_batches` has been read. It tells a loader neither its limits nor that it is validating. No hook
reaches a loader, so the trainer is found on the call stack.
"""

import sys
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from loaders.cursor import Cursor
from loaders.errors import LoaderError
from loaders.schedule import Position, Schedule
from manifests.release import ENDLESS

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")


@dataclass(frozen=True)
class LightningCall:
    trainer: Any
    fetching: bool  # Lightning itself wants the batch, and not the user's code in a hook

    @property
    def evaluating(self) -> bool:
        return self.fetching and not self.trainer.training

    def trains_on(self, loader: object) -> bool:
        """Whether this is a training fetch from `loader`, given to Lightning as it is or in one of our adapters."""
        return self.fetching and self.trainer.training and loader in map(_unwrapped, self._train_loaders)

    def cursor_inside_wrapper(self, cursor: Cursor, schedule: Schedule) -> Cursor:
        """Where a training epoch begins for a loader that Lightning sees only through someone else's iterable."""
        if cursor == Cursor() and self.trainer.ckpt_path and self.trainer.global_step:
            raise LoaderError(
                "Lightning saves no place for a loader inside a DataLoader or another wrapper, so this run would "
                "repeat its episodes: pass the loader itself to fit"
            )
        cut_by_limit = self.trainer.global_step and cursor.position != cursor.start and not cursor.continuous
        return Cursor.at(schedule.next_epoch(cursor.position)) if cut_by_limit else cursor

    def take_unloaded_state(self, loader: object) -> dict[str, Any] | None:
        """The checkpoint's state for `loader`, if Lightning has not loaded it. It is given out once."""
        states = self.trainer.fit_loop._combined_loader_states_to_load
        stateful = [_unwrapped(each) for each in self._train_loaders if hasattr(each, "load_state_dict")]
        if len(states) != len(stateful):
            return None
        at = stateful.index(loader)
        state, states[at] = states[at], None
        return state

    @property
    def batches_done(self) -> int:
        """In the trainer's current epoch."""
        return self.trainer.fit_loop.epoch_loop.batch_progress.current.ready

    def schedule(self, own: Schedule) -> Schedule:
        """The trainer's epochs go on through the data, however long its limits make them."""
        return replace(own, steps=self.trainer.num_training_batches)

    def position(self, schedule: Schedule, known: Position | None) -> Position:
        """The trainer's epoch and step, at the loader's place in the data or, for a new loader, where they imply."""
        epoch, step = self.trainer.current_epoch, self.batches_done
        if known is None:
            known = schedule.after_steps(epoch * self.trainer.num_training_batches + step)
        elif self.trainer.ckpt_path and (known.epoch, known.step) == (epoch, step + 1):
            # The checkpoint was saved during a step, which Lightning takes again.
            known = known._replace(consumed=max(0, known.consumed - schedule.global_batch_size))
        return known._replace(epoch=epoch, step=step)

    @property
    def _train_loaders(self) -> list[Any]:
        return self.trainer.fit_loop._combined_loader.flattened


def lightning_call() -> LightningCall | None:
    """The call from a `Trainer` that led here, if there is one."""
    packages = [name for name in _PACKAGES if name in sys.modules]
    frame: FrameType | None = sys._getframe() if packages else None
    fetching = False
    while frame:
        module = frame.f_globals.get("__name__")
        fetching |= any(module == f"{name}.loops.fetchers" for name in packages)
        if any(module == f"{name}.trainer.trainer" for name in packages):
            return LightningCall(frame.f_locals["self"], fetching)
        frame = frame.f_back
    return None


def endless_length() -> int:
    """`len` of a loader with no end. Without one, Lightning would fetch ahead, and save a place one batch too far."""
    if lightning_call() is None:
        raise TypeError("an endless loader has no length")
    return ENDLESS


def _unwrapped(iterable: object) -> object:
    """The loader inside one of our adapters. Anything else stands for itself."""
    return getattr(iterable, "adapted_loader", iterable)
