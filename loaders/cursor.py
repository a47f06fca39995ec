"""Remembers how far the loader has come, and decides where its next loop begins."""

from typing import NamedTuple

from loaders.schedule import Position, Schedule


class Cursor(NamedTuple):
    """A saved state holds `position`. A loop that is left early moves only that, and the next begins at `start`."""

    start: Position = Position()
    position: Position = Position()  # after the last batch that was handed out
    continuous: bool = False  # that batch came from a loop with no end, which the next such loop continues

    @classmethod
    def at(cls, position: Position) -> "Cursor":
        return cls(position, position)

    def for_loop(self, schedule: Schedule, continuous: bool) -> "Cursor":
        """The cursor with which a new loop begins."""
        if continuous and self.continuous:
            return self
        start = schedule.next_epoch(self.position) if self._took_last_batch(schedule) else self.start
        return Cursor(start, start, continuous)

    def for_epoch(self, schedule: Schedule, epoch: int) -> "Cursor":
        """The cursor at the start of an epoch, or at the restored place in it if training has not gone past that."""
        went_on = self.position != self.start and (self.continuous or self._took_last_batch(schedule))
        if epoch == self.start.epoch and not (self.start.step and went_on):
            return Cursor.at(self.start)
        # Going straight on is not computed afresh: earlier epochs may have had another global batch size.
        follows = epoch == self.position.epoch + 1 and schedule.ends_epoch(self.position)
        return Cursor.at(schedule.next_epoch(self.position) if follows else schedule.start_of(epoch))

    def _took_last_batch(self, schedule: Schedule) -> bool:
        """Whether a loop stopped at its epoch's last batch, as `islice(loader, len(loader))` does."""
        peeked_after_resume = self.start.step > 0 and self.position.step == self.start.step + 1
        return self.position != self.start and schedule.ends_epoch(self.position) and not peeked_after_resume
