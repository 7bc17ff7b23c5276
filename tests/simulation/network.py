"""One client's way to the API server, which loses, delays and refuses messages."""

OUTAGES = ("refused", "requests lost", "replies lost", "requests late", "replies late", "slow")


class Link:
    def __init__(self, world, name, loss_rate):
        self.name = name
        self.loss_rate = loss_rate
        self.last_trouble = 0.0
        self._world = world
        self._outage, self._outage_ends = None, 0.0

    def cut(self, outage, seconds):
        self._outage, self._outage_ends = outage, self._world.now + seconds

    def mend(self):
        self._outage_ends, self.loss_rate = min(self._outage_ends, self._world.now), 0.0

    @property
    def is_cut(self):
        return self.was_cut_after(self._world.now)

    def was_cut_after(self, instant):
        """Also if nothing was sent meanwhile. A watch then delivers late."""
        return instant < self._outage_ends

    def call(self, perform, timeout, on_answer):
        """`perform` runs at the server, if ever. `on_answer` gets its result, or None, once."""
        world = self._world
        trouble = self._outage if self.is_cut else None
        if trouble is None and self.loss_rate and world.chance(self.loss_rate):
            trouble = world.pick(*OUTAGES)
        there, back = world.between(0.001, 0.02), world.between(0.001, 0.02)
        if trouble:
            world.fault(trouble, self.name)
        if trouble == "slow":
            there, back = (world.between(0, timeout / 2) for _ in range(2))
        elif trouble == "requests late":
            there = timeout + world.pick(0.05, 2, 40) * world.random.random()
        elif trouble in ("replies late", "replies lost"):
            # To the client these differ only in when the server acted.
            there, back = world.between(0, timeout) if "late" in trouble else there, timeout
        if trouble:
            waited = timeout if trouble == "requests lost" else min(there + back, timeout)
            self.last_trouble = world.now + waited

        if trouble in ("refused", "requests lost"):
            world.after(there if trouble == "refused" else timeout, on_answer, None)
        elif there + back >= timeout:
            world.after(there, perform)
            world.after(timeout, on_answer, None)
        else:
            world.after(there, lambda: world.after(back, on_answer, perform()))
