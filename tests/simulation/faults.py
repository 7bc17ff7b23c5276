"""Everything that is done to the cluster from outside. Each takes the cluster."""

import functools
from dataclasses import replace

from tests.simulation.network import OUTAGES
from tests.simulation.scenario import draw_policies, timetable
from tickwarden.ledger.rules.recovery import MARGIN


def _spell(world):
    """A length of time: a blink, about a lease, or several."""
    return world.pick(2, 15, 70) * world.random.random()


def _on_a_pod(fault):
    """Mostly one with work under way, where a fault can do harm."""

    @functools.wraps(fault)
    def inject(cluster):
        pods = [pod for pod in cluster.pods if pod.worker.is_alive]
        busy = [pod for pod in pods if pod.worker.processes]
        if pods:
            fault(
                cluster, cluster.world.pick(*(busy if busy and cluster.world.chance(0.7) else pods))
            )

    return inject


@_on_a_pod
def crash(cluster, pod):
    pod.worker.crash()


@_on_a_pod
def crash_server(cluster, pod):
    pod.worker.lose_server()


@_on_a_pod
def freeze(cluster, pod):
    pod.worker.freeze(_spell(cluster.world))


@_on_a_pod
def pause_machine(cluster, pod):
    """As when a virtual machine is suspended: its monotonic clock misses the pause."""
    if pod.worker.frozen_until < cluster.world.now:
        seconds = _spell(cluster.world)
        cluster.world.fault("machine paused", pod.name)
        pod.worker.freeze(seconds)
        pod.mono_offset -= seconds
        pod.was_paused = True
        # Its clock cannot tell it that its lease ran out meanwhile.
        plan = pod.worker.protocol.plan
        pod.worker.unaware_until = pod.worker.frozen_until + (plan.lease if plan else 0)


@_on_a_pod
def partition(cluster, pod):
    outage, seconds = cluster.world.pick(*OUTAGES), _spell(cluster.world)
    cluster.world.fault("partition", pod.name, outage, seconds)
    pod.link.cut(outage, seconds)
    cluster.lost_nodes.notice(pod, seconds)


@_on_a_pod
def jump_clock(cluster, pod):
    world = cluster.world
    pod.wall_offset = world.pick(0, 5, 8, 60, 86_400) * world.between(-1, 1)
    world.fault("clock jump", pod.name, "to", pod.wall_offset)
    world.after(_spell(world), cluster.set_clock_right, pod)


@_on_a_pod
def delete_pod(cluster, pod):
    cluster.world.fault("pod deleted", pod.name)
    cluster.delete_pod(pod)
    cluster.world.after(cluster.world.between(0, 3), cluster.fill_pods)


@_on_a_pod
def lose_node(cluster, pod):
    cluster.world.fault("node lost", pod.name)
    cluster.delete_pod(pod)
    pod.worker.die()
    cluster.world.after(seconds := _spell(cluster.world), cluster.fill_pods)
    cluster.lost_nodes.notice(pod, seconds)


def api_outage(cluster):
    outage, seconds = cluster.world.pick(*OUTAGES), _spell(cluster.world)
    cluster.world.fault("API outage", "cluster", outage, seconds)
    for link in cluster.links():
        link.cut(outage, seconds)


def controller_outage(cluster):
    seconds = _spell(cluster.world)
    cluster.world.fault("controller down", "cluster", seconds)
    cluster.controller.link.cut("requests lost", seconds)


def fail_over(cluster):
    cluster.fail_over()


def delete_job(cluster):
    if jobs := [job for job in cluster.jobs.by_name.values() if not job.seen.outcome]:
        job = cluster.world.pick(*jobs)
        cluster.world.fault("Job deleted", "user", job.name)
        job.delete()


def edit_schedule(cluster):
    cluster.world.fault("schedule edited", "user")
    own = timetable(cluster.world.pick(*cluster.scenario.periods))
    cluster.controller.edit(timetable=cluster.controller.wanted.timetable | own)


def edit_policies(cluster):
    cluster.world.fault("policies edited", "user")
    cluster.controller.edit(**draw_policies(cluster.world))


def suspend(cluster):
    cluster.world.fault("suspended", "user")
    cluster.controller.edit(suspended=True)
    cluster.world.after(_spell(cluster.world), lambda: cluster.controller.edit(suspended=False))


def roll_out(cluster):
    cluster.world.fault("rollout", "user")
    cluster.controller.edit(wanted_pod=f"hash-{cluster.world.counts['fault: rollout']}")
    cluster.world.after(_spell(cluster.world), cluster.roll)


def delete_ledger(cluster):
    if cluster.api.ledger:
        cluster.world.fault("ledger deleted", "user")
        cluster.api.delete("user")


def restore_ledger(cluster):
    """Take a backup now, and put it in the ledger's place later."""
    copy = cluster.api.ledger

    def restore():
        if copy and not cluster.is_calm and not _passes_for_new(copy, cluster.world.now):
            cluster.world.fault("ledger restored", "user", f"from v{copy.version}")
            cluster.api.delete("backup")
            cluster.api.create(copy.plan, copy.state, "backup")

    cluster.world.after(_spell(cluster.world), restore)


def _passes_for_new(copy, now):
    """A known limit, which test_known_limits.py shows."""
    return copy.state and not copy.state.ledger_uid and copy.state.watermark > now - MARGIN - 1


def damage_ledger(cluster):
    ledger = cluster.api.ledger
    if ledger and ledger.state:
        cluster.world.fault("ledger damaged", "job")
        future = replace(ledger.state, watermark=cluster.world.now + 1e6)
        damage = cluster.world.pick({"state": None}, {"plan": None}, {"state": future})
        cluster.api.swap(ledger, "job", **damage)


ANY_MODE = (api_outage, controller_outage, edit_schedule, edit_policies, suspend)
POD_FAULTS = (crash, freeze, pause_machine, partition, partition, jump_clock)
WORKER_FAULTS = (*ANY_MODE, *POD_FAULTS, delete_pod, lose_node, roll_out)
FAULTS = {
    "Command": WORKER_FAULTS,
    "SelfScheduled": WORKER_FAULTS,
    "HTTP": (*WORKER_FAULTS, crash_server),
    "Job": (*ANY_MODE, fail_over, fail_over, delete_job),
}
LEDGER_FAULTS = (delete_ledger, restore_ledger, damage_ledger)


def draw_faults(world, mode):
    """A few kinds for each seed: with all at once, little would run for long enough to go wrong."""
    faults = world.random.sample(FAULTS[mode], world.pick(2, 4, 8, len(FAULTS[mode])))
    return faults + world.random.sample(LEDGER_FAULTS, world.pick(0, 0, 0, 1, 1, 3))
