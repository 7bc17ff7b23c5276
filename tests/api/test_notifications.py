"""From a real controller to receivers on loopback, judged by what the receivers got."""

import contextlib
import json
import time

import pytest

from tests.support.hosted import PAGERS, Hosted
from tests.support.jobs import NEVER_SOON
from tests.support.kube import manifest
from tests.support.receivers import SECRET, Hook, Mailbox
from tests.support.wait import wait_for
from tickwarden.health.scheduledjob.deadlines import MIN_SUCCESSES_FOR_AVERAGE

LATE = {"grace": "1s"}


@pytest.fixture
def hooks():
    with contextlib.ExitStack() as cleanup:
        yield [cleanup.enter_context(contextlib.closing(Hook())) for _ in range(4)]


@pytest.fixture
def namespace(fresh_namespace):
    return fresh_namespace


@pytest.fixture
def configure(tmp_path):
    def write(*lines):
        (tmp_path / "draft").write_text("\n".join(lines))
        (tmp_path / "draft").replace(tmp_path / "apprise.conf")

    return write


@pytest.fixture
def start(start_controller, namespace, tmp_path):
    return lambda **options: start_controller(
        namespace, "--watch-cronjobs", "--notifications-dir", str(tmp_path), **options
    )


@pytest.fixture
def hosted(tmp_path):
    with contextlib.closing(Hosted(tmp_path)) as services:
        yield services


def fail(cronjob, ago=0):
    cronjob.end_job(cronjob.start_job(time.time() - 60 * ago), "Failed")
    return cronjob


def succeed(cronjob, ago=0):
    cronjob.end_job(cronjob.start_job(time.time() - 60 * ago), "Complete")


def test_each_problem_gives_one_message_and_one_more_when_cured(
    kube, jobs, cronjobs, hooks, configure, start, start_worker, tmp_path
):
    webhook, chat, pulse, _ = hooks
    with contextlib.closing(Mailbox()) as mailbox:
        configure(webhook.json_url, f"crm={chat.chat_url}", f"crm={mailbox.url}")
        (tmp_path / "heartbeat-url").write_text(f"http://{pulse.address}/{SECRET}\n")
        first = start()
        script = f"[ -e {tmp_path}/fixed ] || {{ echo 'no database <!channel> @here'; exit 3; }}"
        failing = jobs.create(script, alerts={"notify": ["crm"], "includeOutput": True})
        discreet = jobs.create(script, alerts={"notify": ["nobody"]})
        missing = jobs.create(alerts=LATE)
        cronjob = cronjobs.create(NEVER_SOON, notes={"notify": "crm"})
        cronjob.end_job(cronjob.start_job(time.time()), "Failed")
        start_worker(failing, ready=False)
        start_worker(discreet, ready=False)

        for receiver in (chat, mailbox):
            text = receiver.wait(failing.name, "is failing")
            assert "no database" in text
            assert "<!channel>" not in text
            assert "@here" not in text
            assert f"why cronjob/{cronjob.name}" in receiver.wait(cronjob.name, "is failing")
        assert f"tickwarden why {missing.name} -n" in webhook.wait(missing.name, "did not run")
        assert "no database" not in webhook.wait(discreet.name, "do not exist: nobody", "code 3")
        assert "nobody" in discreet.wait_event("UnknownReceiver")["message"]
        assert pulse.attempts == 1

        record = ("ConfigMap", missing.namespace, "tickwarden-controller-notifications")
        wait_for(
            "the record",
            lambda: str(kube.get(*record)["data"]),
            lambda told: told.count("crm") == 4 and told.count("default") == 2,
        )
        first.stop()
        second = start()
        (tmp_path / "fixed").touch()
        start_worker(missing, ready=False)
        cronjob.edit(suspend=True)
        for receiver in (chat, mailbox):
            receiver.wait("Resolved", failing.name, "is no longer failing")
            assert "Resolved" not in receiver.wait(cronjob.name, "was suspended")
        webhook.wait("Resolved", missing.name)
        webhook.wait("Resolved", discreet.name)
        assert [len(each.messages) for each in (webhook, chat, mailbox)] == [4, 4, 4]
        assert SECRET not in first.log() + second.log() + str(kube.get(*record))


@pytest.mark.long
def test_a_bad_receiver_delays_no_other_and_gets_its_messages_later(jobs, hooks, configure, start):
    hanging, refusing, good, new = hooks
    hanging.status, refusing.status = None, 500
    controller = start()
    controller.wait_metric("tickwarden_controller_leader", bool)
    configure(hanging.json_url, refusing.json_url, f"not a line {SECRET}", good.json_url)
    job = jobs.create(alerts=LATE)
    good.wait(job.name, "did not run")
    job.delete()
    good.wait(job.name, "was deleted")
    for name in ("default", "default#2"):
        controller.wait_metric(
            "tickwarden_notifications_total", bool, receiver=name, result="failed"
        )

    hanging.status = refusing.status = 200
    for hook in (hanging, refusing):
        hook.wait("was deleted")
        assert hook.messages == good.messages
    assert "line 3 is not a valid Apprise URL" in controller.log()
    assert SECRET not in controller.log()

    configure(new.json_url)
    asleep = jobs.create(sleep={"enabled": True, "wakeBefore": "5s"}, schedule=NEVER_SOON)
    wait_for("its Deployment", asleep.deployment)
    refusal = {
        "type": "ReplicaFailure",
        "status": "True",
        "reason": "FailedCreate",
        "message": "exceeded quota: pods",
    }
    status = {
        "observedGeneration": asleep.deployment()["metadata"]["generation"],
        "conditions": [refusal],
    }
    asleep.kube.patch("Deployment", asleep.namespace, asleep.name, {"status": status}, "status")
    new.wait(asleep.name, "cannot wake", "exceeded quota")
    asleep.edit(sleep={"enabled": False})
    new.wait(asleep.name, "is now NotReady", "WakeFailed has ended")
    assert (len(new.messages), len(good.messages)) == (2, 2)


@pytest.mark.long
def test_jobs_that_break_together_give_one_digest(cronjobs, hooks, configure, start):
    for _ in range(500):
        cronjobs.create("@every 1s", notes=LATE)
    hook = hooks[0]
    configure(hook.json_url)
    start()
    digest = hook.wait("500 problems began")
    assert "and 497 more" in digest
    assert hook.messages == [digest]


@pytest.mark.long
def test_a_slot_that_waited_in_vain_names_the_first_job_of_its_chain(jobs, hooks, configure, start):
    configure(hooks[0].json_url)
    start()
    before = first = jobs.create(mode="Job", suspend=True)
    for _ in range(2):
        before = jobs.create(
            mode="Job", after={"jobs": [before.name], "timeout": "1s"}, alerts=LATE
        )

    text = hooks[0].wait(f"{before.name} did not run")

    assert f"{first.name} (through {jobs.made[1].name})" in text


@pytest.mark.long
def test_each_problem_is_one_incident_that_the_next_leader_closes(
    cronjobs, hosted, hooks, configure, start
):
    configure(*PAGERS.values(), hooks[0].json_url)
    broken = [fail(cronjobs.create(NEVER_SOON), ago=1) for _ in range(12)]
    first = start(env=hosted.env)
    hooks[0].wait("12 problems began")
    hosted.wait(opened=12, still_open=12)

    first.kill()
    succeed(broken[0])
    broken[1].edit(suspend=True)
    second = start(env=hosted.env)
    hosted.wait(opened=12, still_open=10)
    for pager in PAGERS:
        left = str(hosted.open[pager])
        assert [each.name in left for each in broken] == [False] * 2 + [True] * 10
    for cronjob in broken[2:]:
        succeed(cronjob)
    hosted.wait(opened=12, still_open=0)
    assert SECRET not in first.log() + second.log()


@pytest.mark.long
def test_an_incident_is_closed_if_the_leader_died_before_it_got_the_answer(
    cronjobs, hosted, configure, start
):
    configure(PAGERS["pagerduty"])
    hosted.answers.clear()
    cronjob = fail(cronjobs.create(NEVER_SOON), ago=1)
    first = start(env=hosted.env)
    hosted.wait("pagerduty", opened=1, still_open=1)

    first.kill()
    hosted.answers.set()
    succeed(cronjob)
    start(env=hosted.env)

    hosted.wait("pagerduty", opened=1, still_open=0)


def test_incidents_of_the_previous_release_are_closed_or_named(
    kube, namespace, cronjobs, hosted, configure, start
):
    configure(f"a={PAGERS['splunk']}", f"b={PAGERS['pagerduty']}")
    cronjob = fail(cronjobs.create(NEVER_SOON, notes={"notify": "a,b"}), ago=1)
    told = {f"CronJob/{namespace}/{n}/RunFailing/": ["a", "b"] for n in ("gone", cronjob.name)}
    data = {"told.json": json.dumps(told)}
    kube.create(manifest("ConfigMap", "tickwarden-controller-notifications", namespace, data=data))
    hosted.open["splunk"]["Tickwarden/team"] = "what 0.2.0 sent for both"

    controller = start(env=hosted.env)
    wait_for("the first end", controller.log, lambda log: "Told a: " in log)
    assert hosted.open["splunk"]
    succeed(cronjob)

    hosted.wait("splunk", opened=0, still_open=0)
    wait_for("the advice", controller.log, lambda log: log.count("incident of b by hand") == 2)
    assert hosted.opened["pagerduty"] == 0


def test_a_refusal_blocks_nothing_and_nobody_gets_a_second_copy(cronjobs, hooks, configure, start):
    picky = hooks[0]
    picky.status = lambda text: 400 if "banned" in text or "Cause" in text else 200
    with contextlib.closing(Mailbox()) as mailbox:
        mailbox.refusals = {"left@example.com": 550, "full@example.com": 452}
        configure(picky.json_url, f"{mailbox.url}&cc=left@example.com,full@example.com")
        fail(cronjobs.create(NEVER_SOON, name="banned"))
        controller = start()
        wait_for("the refusal", controller.log, lambda log: log.count("refused (HTTP 400)") == 2)
        mailbox.wait("banned")
        del mailbox.refusals["full@example.com"]
        fail(cronjobs.create(NEVER_SOON, name="later"))

        picky.wait("later is failing", "tickwarden why")
        wait_for("the second try", lambda: mailbox.copies["full@example.com"] == 2)
        assert mailbox.copies == {"ops@example.com": 2, "full@example.com": 2}
        assert picky.attempts == 4
        assert SECRET not in controller.log()

    configure(hooks[1].json_url)
    hooks[1].wait("banned is failing", "Cause")


@pytest.mark.long
def test_a_problem_that_comes_and_goes_stays_open_also_for_the_next_leader(
    kube, namespace, cronjobs, hooks, configure, start
):
    hook = hooks[0]
    configure(hook.json_url)
    cronjob = fail(cronjobs.create(NEVER_SOON), ago=9)
    first = start()
    hook.wait("is failing")
    succeed(cronjob, ago=8)
    hook.wait("Resolved")
    fail(cronjob, ago=7)
    hook.wait("is failing (it comes and goes)")
    record = ("ConfigMap", namespace, "tickwarden-controller-notifications")
    wait_for("the record", lambda: cronjob.name in kube.get(*record)["data"]["told.json"])

    first.stop()
    succeed(cronjob, ago=6)
    start()
    hook.wait(fail(cronjobs.create(NEVER_SOON)).name)
    cronjob.edit(suspend=True)

    hook.wait("was suspended")
    assert len(hook.about(cronjob.name)) == 4


@pytest.mark.long
def test_a_namespace_names_the_receivers_of_its_jobs_that_name_none(
    kube, namespace, jobs, cronjobs, hooks, configure, start
):
    def annotate(value):
        notes = {"tickwarden.dev/notify": value}
        kube.patch("Namespace", None, namespace, {"metadata": {"annotations": notes}})

    default, team, own, _ = hooks
    configure(default.json_url, f"team={team.json_url}", f"own={own.json_url}")
    annotate("Team")
    controller = start()
    cronjob, job = fail(cronjobs.create(NEVER_SOON)), jobs.create(alerts=LATE)
    own.wait(fail(cronjobs.create(NEVER_SOON, notes={"notify": "own"})).name)
    team.wait(cronjob.name)
    team.wait(job.name)
    assert (len(team.messages), default.messages) == (2, [])

    annotate("typo")
    default.wait(fail(cronjobs.create(NEVER_SOON)).name, "do not exist: typo")
    annotate(f"slack://{SECRET}")
    default.wait(
        fail(cronjobs.create(NEVER_SOON)).name, f"on the Namespace {namespace}", "not URLs"
    )
    cronjob.edit(suspend=True)
    team.wait(cronjob.name, "was suspended")
    assert SECRET not in controller.log() + str(default.messages)


def test_a_new_controller_is_not_ready_while_it_could_tell_nobody(hooks, configure, start):
    configure("default=jsno://127.0.0.1/hook")
    controller = start(ready=False)

    wait_for("the cause", controller.log, lambda log: "Notifications go to: nobody" in log)
    answer = controller.http("/readyz")
    assert answer.status == 503

    wait_for("the cause", lambda: controller.http("/readyz").data, lambda text: b"line 1" in text)
    configure(hooks[0].json_url)
    controller.wait_ready()


@pytest.mark.long
def test_a_run_that_is_slower_than_usual_is_a_notification(
    jobs, hooks, configure, start, start_worker, tmp_path
):
    configure((hook := hooks[0]).json_url)
    start()
    job = jobs.create(f"[ ! -e {tmp_path}/slow ] || hold; record end", schedule="@every 1s")
    start_worker(job, ready=False)
    job.record.wait("end", MIN_SUCCESSES_FOR_AVERAGE + 1)

    (tmp_path / "slow").touch()

    wait_for("the problem", job.status, lambda s: s["health"] == "Lagging", timeout=100)
    assert "The usual time is" in hook.wait(job.name, "is slower than usual")
    job.record.release(None)
    hook.wait("Resolved", job.name, "is no longer slower than usual")
    assert len(hook.messages) == 2
