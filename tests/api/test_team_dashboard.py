"""The team's dashboard, with the chart's own account and policy: sign-in, and who may do what."""

import base64
import contextlib
import json
import re
import socket
import time

import pytest
import websocket
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey
from playwright.sync_api import expect

from hack.demo_provider import CLIENT_SECRET
from tests.support.apiserver import ApiServer
from tests.support.cli import cli_with_rights, may
from tests.support.cronjobs import CronJobs
from tests.support.dashboard import confirm, section
from tests.support.histories import full_history
from tests.support.jobs import NEVER_SOON, build_job
from tests.support.kube import ApiError, Kube, manifest, resource_path
from tests.support.requests import ask, build_request
from tests.support.team import LIST, SESSION_KEY, Team, names_in, page_of
from tests.support.wait import wait_for
from tickwarden.api.objects import Key
from tickwarden.ledger.format.output import output_of, with_output
from tickwarden.ledger.format.state import Run

long = pytest.mark.long


@pytest.fixture(scope="module")
def shared_team(kube, tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        yield Team(kube, tmp_path_factory.mktemp("team"), cleanup, "crds.enabled=false")


@pytest.fixture
def team(shared_team, on_failure):
    """Also fails the test if a code, a token, a cookie or a secret has reached the log."""
    on_failure("dashboard", shared_team.replica.log_tail)
    yield shared_team
    shared_team.service.use(shared_team.replica)
    log, cookie = shared_team.replica.log(), "gAAAA"
    never = [*shared_team.provider.given, shared_team.replica.token, SESSION_KEY, CLIENT_SECRET]
    assert [each for each in [*never, cookie, "Traceback"] if each in log] == []


def requests_of(job):
    found = job.kube.list("RunRequest", job.namespace)
    return [each for each in found if each["spec"]["scheduledJobName"] == job.name]


def operator_of(team, namespace):
    user = team.user()
    user.allow(namespace, role="operate")
    return user.sign_in()


def test_without_signing_in_nothing_is_shown_or_done(team, jobs):
    job, stranger = jobs.create(), team.user()
    stranger.allow(job.namespace, role="operate")

    assert not stranger.is_signed_in
    assert stranger.act("run", job).status_code == 401
    assert stranger.sign_in().act("run", job).status_code == 200


@pytest.mark.parametrize(
    ("claims", "clue"),
    [
        pytest.param({"email": None}, "has no name", id="no name"),
        pytest.param({"groups": ["system:masters"]}, "reserved", id="a group of Kubernetes"),
        pytest.param({"iat": 1000, "exp": 2000}, "expired_token", id="expired"),
        pytest.param({"aud": "another"}, "not valid", id="for another client"),
        pytest.param({"iss": "http://127.0.0.1"}, "not valid", id="from another issuer"),
        pytest.param({"nonce": "another"}, "not valid", id="from another sign-in"),
        pytest.param({"groups": [str(7**n) for n in range(200)]}, "too many", id="too large"),
    ],
)
def test_a_token_with_wrong_claims_is_refused(team, claims, clue):
    user = team.user(**claims)
    reply = user.get(user.approved())

    assert (reply.status_code, user.is_signed_in) == (403, False)
    assert clue in reply.text


def unsigned(claims, _):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(f"{base64.urlsafe_b64encode(part).decode().rstrip('=')}." for part in parts)


def signed_with_another_key(claims, key):
    return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, RSAKey.generate_key(2048))


def signed_with_the_client_secret(claims, key):
    return jwt.encode({"alg": "HS256", "kid": key.kid}, claims, OctKey.import_key(CLIENT_SECRET))


@pytest.mark.parametrize("sign", [unsigned, signed_with_another_key, signed_with_the_client_secret])
def test_a_forged_token_is_refused(team, monkeypatch, sign):
    monkeypatch.setattr(team.provider, "sign", lambda claims: sign(claims, team.provider.key))
    user = team.user()

    assert "an ID token that is not valid" in user.get(user.approved()).text
    assert not user.is_signed_in


def test_a_sign_in_ends_only_with_its_state_and_in_its_own_browser(team):
    user, other = team.user(), team.user()
    back, in_another_tab, others = user.approved(), user.approved(), other.approved()
    code, state = re.search(r"code=(\w+)", back)[1], back.partition("state=")[2]

    for wrong in (back.partition("&state=")[0], f"{back}x"):
        assert user.get(wrong).status_code == 400
    assert other.get(back).status_code == 400
    assert "invalid_grant" in other.get(re.sub(r"code=\w+", f"code={code}", others)).text
    assert (
        "access_denied" in user.get(back.partition("?")[0], state=state, error="access_denied").text
    )
    assert not user.is_signed_in
    assert not other.is_signed_in
    assert user.get(in_another_tab).status_code == 303


@pytest.mark.parametrize(
    ("asked", "place"),
    [
        (
            "#/jobs/crm/a?run=2027-01-01T00%3A00%3A00Z~1",
            "#/jobs/crm/a?run=2027-01-01T00%3A00%3A00Z~1",
        ),
        ("https://other.invalid/", ""),
        ("//other.invalid", ""),
        ("#/\r\nLocation: //other.invalid", ""),
    ],
    ids=["a job's page", "another site", "with no scheme", "a second line"],
)
def test_a_sign_in_leads_only_to_our_own_pages(team, asked, place):
    user = team.user()

    assert user.get(user.approved(next=asked)).headers["Location"] == f"{team.url}/{place}"


def test_an_altered_cookie_is_no_session_and_a_malformed_request_is_not_logged(team):
    user = team.user().sign_in()
    [cookie] = user.browser.cookies
    assert cookie.has_nonstandard_attr("HttpOnly")
    with socket.create_connection(("127.0.0.1", team.replica.port)) as raw:
        raw.sendall(f"GET / HTTP/1.1\r\nCookie: a={cookie.value}\0\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)

    cookie.value = cookie.value[:40] + cookie.value[40:80].swapcase() + cookie.value[80:]
    assert not user.is_signed_in


@pytest.mark.parametrize("origin", ["http://127.0.0.1", "null", None])
def test_another_site_can_neither_post_nor_open_a_socket(team, jobs, namespace, origin):
    job, user = jobs.create(), operator_of(team, namespace)

    assert user.act("run", job, headers={"Origin": origin}).status_code == 403
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        user.follow(LIST, origin or "null")
    assert requests_of(job) == []


def test_each_user_sees_their_own_namespaces_also_in_counts_and_search(team, jobs, fresh_namespace):
    ours, theirs = jobs.create(), jobs.submit(build_job(namespace=fresh_namespace))
    ana, bao, eve = team.user(), team.user(groups=["support"]), team.user().sign_in()
    ana.allow(ours.namespace, may("list", "scheduledjobs"))
    bao.allow(theirs.namespace, role="view", group="support")

    with ana.sign_in().follow(LIST) as anas, bao.sign_in().follow(LIST) as baos:
        for user, feed, job in ((ana, anas, ours), (bao, baos, theirs)):
            update = feed.wait(lambda update, job=job: names_in(update) == {job.name})
            assert update["user"] == user.name
            assert (update["data"]["total"], sum(update["data"]["counts"].values())) == (1, 1)
    found = ana.look(LIST | {"search": theirs.name})["data"]
    assert (found["matching"], found["rows"], sum(found["counts"].values())) == (0, [], 0)
    assert eve.look(LIST)["data"]["total"] == 0
    history = {"view": "history", "namespace": theirs.namespace, "name": theirs.name}
    assert bao.look(history)["failure"] is None
    assert ana.look(history)["failure"]["kind"] == "forbidden"
    # Whether the job exists is not told either.
    for view in (page_of(theirs), page_of(theirs) | {"name": "none"}, page_of(theirs, "cronjob")):
        update = ana.look(view)
        assert (update["failure"]["kind"], update.get("data")) == ("forbidden", None)
    missing = bao.look(page_of(ours) | {"namespace": theirs.namespace})["failure"]
    assert missing["kind"] == "gone"
    assert ours.namespace not in missing["message"]


def test_kept_output_needs_the_same_right_as_on_the_command_line(team, jobs, kube, tmp_path):
    job = jobs.create()
    request = ask(job)
    uid, name = (request.get()["metadata"][field] for field in ("uid", "name"))
    ended = "2026-01-01T00:00:00Z"
    run = {"result": "Failed", "request": uid, "pod": "gone", "startTime": ended, "endTime": ended}
    kube.patch(
        "RunRequest", job.namespace, name, {"status": {"phase": "Failed", "run": run}}, "status"
    )
    kube.patch("ScheduledJob", job.namespace, job.name, {"status": {"recentRuns": [run]}}, "status")
    kept = output_of(Run(result="Failed", request=uid), 1.0, b"card 1234\n")
    stored = with_output(None, job.name, job.get()["metadata"]["uid"], kept)
    stored["metadata"]["namespace"] = job.namespace
    kube.create(stored)
    log = {"view": "log", "namespace": job.namespace, "name": job.name, "request": name}
    reader, viewer = team.user(), team.user()
    for user in (reader, viewer):
        user.allow(job.namespace, role="view")
        user.allow(job.namespace, may("get", "pods"))
    reader.allow(job.namespace, role="output")

    def has_ended(update):
        return update["data"]["ended"]

    assert reader.sign_in().look(log, has_ended)["data"]["text"] == "card 1234\n"
    refused = viewer.sign_in().look(log, has_ended)
    assert (refused["failure"]["kind"], refused["data"]["text"]) == ("forbidden", "")
    assert "ask for the role tickwarden:output" in refused["failure"]["message"]
    rules = kube.get("ClusterRole", None, f"{team.namespace}:view")["rules"]
    cli = cli_with_rights(kube, job.namespace, tmp_path, *rules, may("get", "pods"))
    assert "ask for the role tickwarden:output" in cli.error("logs", job.name, "--request", name)


def test_a_history_needs_the_users_own_right(team, kube, namespace):
    kube.create(full_history(Key(namespace, "backup"), time.time()))
    view = {"view": "history", "namespace": namespace, "name": "backup"}
    viewer, other = team.user(), team.user()
    viewer.allow(namespace, role="view")
    other.allow(namespace, may("get list watch", "scheduledjobs"))

    assert len(viewer.sign_in().look(view)["data"]["days"]) == 400
    refused = other.sign_in().look(view)
    assert (refused["failure"]["kind"], "data" in refused) == ("forbidden", False)


def test_a_verb_allows_its_button_for_its_job_and_nothing_else(team, jobs):
    job, other, user = jobs.create(), jobs.create(), team.user()
    user.allow(job.namespace, role="view")
    assert "may not run" in user.sign_in().act("run", job).text
    binding = user.allow(job.namespace, may("run", "scheduledjobs") | {"resourceNames": [job.name]})

    assert user.act("run", job, reason="ticket 7").status_code == 200
    assert "may not run" in user.act("run", other).text
    [request] = requests_of(job)
    assert "may not cancel" in user.act("cancel", job, request=request["metadata"]["name"]).text
    for action in ("suspend", "resume"):
        assert "may not suspend" in user.act(action, job).text
    assert request["metadata"]["annotations"]["tickwarden.dev/requested-by"] == user.name
    assert f"'{user.name}' asked to run '{job.namespace}/{job.name}'" in team.replica.log()
    assert set(user.look(page_of(job))["refused"]) == {"cancel", "suspend", "resume"}
    assert (requests_of(other), job.get()["metadata"]["generation"]) == ([], 1)

    job.kube.delete("RoleBinding", job.namespace, binding)
    wait_for("the refusal", lambda: user.act("run", job).status_code == 409)


def test_the_dashboards_token_can_do_only_what_the_buttons_do(team, jobs):
    job, token = jobs.create(timeout="1h"), Kube(team.replica.kubeconfig)
    team.kube.patch("ScheduledJob", job.namespace, job.name, {"metadata": {"labels": {"a": "b"}}})
    path = resource_path("ScheduledJob", job.namespace, job.name)

    def refusal(send):
        try:
            send()
        except ApiError as error:
            return error.message
        return ""

    def of_patch(changes):
        media = "application/merge-patch+json"
        return refusal(lambda: token.request("PATCH", path, changes, media, dryRun="All"))

    def notes(**values):
        named = {f"tickwarden.dev/{key.replace('_', '-')}": each for key, each in values.items()}
        return {"metadata": {"annotations": named}}

    def of_request(**metadata):
        request = build_request(job.namespace, job.name)
        request["metadata"] |= metadata
        return refusal(lambda: token.create(request, dryRun="All"))

    template = {"spec": {"template": {"spec": {"serviceAccountName": "admin"}}}}
    wait_for("the policy", lambda: "no field of the spec" in of_patch(template))
    for changes in (
        {"spec": {"suspend": True, "schedule": NEVER_SOON}},
        {"spec": {"timeout": None}},
        {"spec": {"jitter": "1s"}},
        {"metadata": {"labels": None}},
        {"metadata": {"finalizers": ["example.com/stay"]}},
        notes(notify="nobody"),
        notes(rolled_back="true"),
    ):
        assert "the dashboard may" in of_patch(changes), changes
    assert of_patch({"spec": {"suspend": True}} | notes(suspended_by="a", cancel="[]")) == ""
    signed = notes(requested_by="a")["metadata"]
    assert of_request(**signed) == ""
    assert "must name its user" in of_request()
    assert "no labels" in of_request(**signed, labels={"tickwarden.dev/result": "Complete"})
    assert "forbidden" in refusal(lambda: token.delete("ScheduledJob", job.namespace, job.name))
    assert "forbidden" in refusal(lambda: token.list("Secret", job.namespace))


def test_a_request_and_a_message_have_a_size_limit(team, jobs, namespace):
    job, user, large = jobs.create(), operator_of(team, namespace), "x" * 128 * 1024

    assert user.act("run", job, reason=large).status_code == 413
    with user.follow(LIST | {"search": large}) as feed:
        assert feed.next() in (1009, 1006)  # The reset can overtake the message "too big".


@long
def test_one_user_cannot_take_all_streams(team):
    user = team.user().sign_in()
    with contextlib.ExitStack() as tabs:
        for _ in range(20):
            tabs.enter_context(user.follow(LIST)).wait(lambda update: "data" in update)
        with user.follow(LIST) as one_more:
            assert one_more.next() == 4429
        assert "data" in team.user().sign_in().look(LIST)
    wait_for("a free place", lambda: user.look(LIST, bool) != 4429)


@long
def test_open_pages_stop_within_a_minute_of_losing_the_right(team, jobs):
    job, user = jobs.create(), team.user()
    user.allow(job.namespace, may("get list", "scheduledjobs"))
    requests = user.allow(job.namespace, may("list watch", "runrequests"))
    ask(job)
    with user.sign_in().follow(page_of(job)) as page, user.follow(LIST) as listed:
        page.wait(lambda update: update["data"]["queue"]["total"] == 1)
        listed.wait(names_in)
        job.kube.delete("RoleBinding", job.namespace, requests)
        update = page.wait(lambda update: not update["data"]["requestsLoaded"])
        assert update["data"]["queue"]["first"] == []

        for each in job.kube.list("RoleBinding", job.namespace):
            job.kube.delete("RoleBinding", job.namespace, each["metadata"]["name"])
        assert page.wait(lambda update: "data" not in update)["failure"]["kind"] == "forbidden"
        listed.wait(lambda update: update["data"]["total"] == 0)


@long
def test_a_sign_in_begun_on_one_replica_ends_on_another_and_works_on_both(team, jobs):
    job, user, second = jobs.create(), team.user(), team.start_replica()
    user.allow(job.namespace, role="operate")
    back = user.approved()
    team.service.use(second)
    user.browser.close()
    assert user.get(back).status_code == 303

    for replica in (team.replica, second):
        team.service.use(replica)
        user.browser.close()
        assert user.act("run", job, id="same").status_code == 200
        user.look(LIST, lambda update: job.name in names_in(update))
    assert len(requests_of(job)) == 1
    team.service.use(team.start_replica(session_key="another key, of over 32 characters too"))
    assert not user.is_signed_in


@long
def test_support_staff_follow_a_link_sign_in_and_press_each_button(page, team, jobs, controller):
    job, user = jobs.create(schedule=NEVER_SOON), team.user()
    user.allow(job.namespace, role="operate")
    team.service.use(team.replica, team.start_replica())
    link = f"{team.url}/#/jobs/{job.namespace}/{job.name}"

    def notes():
        return job.get()["metadata"]["annotations"]

    page.goto(link)
    page.get_by_role("link", name=f"Sign in as {user.login}").click()
    page.get_by_role("button", name="Run now").click()
    assert page.url == link
    confirm(page, "Run")
    expect(section(page, "Queue")).to_contain_text(f"Requested by {user.name}")
    section(page, "Queue").get_by_role("button", name="Cancel").click()
    confirm(page, "Cancel request")
    assert json.loads(notes()["tickwarden.dev/cancel"])[0]["by"] == user.name
    page.get_by_role("button", name="Suspend").click()
    confirm(page, "Suspend")
    expect(section(page, "Why")).to_contain_text(user.name)
    page.get_by_role("button", name="Resume", exact=True).click()
    confirm(page, "Resume")
    assert notes()["tickwarden.dev/resumed-by"] == user.name
    assert page.evaluate("document.cookie") == ""
    edit = ("auth", "can-i", "patch", "scheduledjobs", f"--as={user.name}")
    assert job.kubectl(*edit, check=False).stdout.strip() == "no"


@long
def test_signing_out_ends_every_tab_and_the_next_user_gets_only_their_own(page, team, jobs):
    job, first, second = jobs.create(), team.user(), team.user()
    first.allow(job.namespace, role="view")
    page.goto(team.url)
    page.get_by_role("link", name=f"Sign in as {first.login}").click()
    expect(page.get_by_role("link", name=job.name)).to_be_visible()
    tab = page.context.new_page()
    tab.goto(f"{team.url}/#/jobs/{job.namespace}/{job.name}")
    expect(tab.get_by_role("button", name="Run now")).to_be_disabled()

    page.get_by_role("button", name="Sign out").click()
    for each in (page, tab):
        expect(each.get_by_role("heading", name="You have signed out")).to_be_visible()
    page.get_by_role("link", name="Sign in").click()
    page.get_by_role("link", name=f"Sign in as {second.login}").click()
    expect(page.get_by_text(second.name)).to_be_visible()
    expect(page.get_by_role("heading", name="No jobs", exact=True)).to_be_visible()


@long
@pytest.mark.parametrize("scoped", [False, True], ids=["all namespaces", "one namespace"])
def test_a_watcher_shows_each_user_what_their_rights_give_of_cronjobs(tmp_path, on_failure, scoped):
    with contextlib.ExitStack() as cleanup:
        kube = ApiServer(tmp_path, cleanup).kube
        for name in ("crm", "hr"):
            kube.create(manifest("Namespace", name))
        values = ["scheduledJobs.enabled=false", *["watchNamespaces={crm,hr}"] * scoped]
        team = Team(kube, tmp_path, cleanup, *values)
        on_failure("dashboard", team.replica.log_tail)
        ours, theirs = (CronJobs(kube, name).create(NEVER_SOON) for name in ("crm", "hr"))
        for cronjob in (ours, theirs):
            watch = manifest(
                "CronJobWatch", "cronjobs", cronjob.namespace, spec={"timeZone": "UTC"}
            )
            kube.create(watch)
            cronjob.end_job(cronjob.start_job(time.time()), "Failed", "DeadlineExceeded")
        full, partial, nobody = team.user(), team.user(), team.user()
        full.allow("crm", may("get list", "cronjobs jobs pods events cronjobwatches"))
        partial.allow("crm", may("list", "cronjobs cronjobwatches"))

        def healths(update):
            return {row["name"]: row["health"] for row in update.get("data", {}).get("rows", [])}

        full.sign_in().look(LIST, lambda update: healths(update) == {ours.name: "Failing"})
        assert full.look(page_of(ours, "cronjob"))["data"]["why"]["cause"] == "RunFailed"
        assert full.look(page_of(theirs, "cronjob"))["failure"]["kind"] == "forbidden"
        seen = partial.sign_in().look(LIST)
        assert names_in(seen) == {ours.name}
        assert seen["data"]["rows"][0]["timeline"]["runs"] == []
        assert "deadline" not in json.dumps(seen).lower()
        assert nobody.sign_in().look(LIST)["data"]["total"] == 0
        rights = (
            Kube(team.replica.kubeconfig).kubectl("auth", "can-i", "--list", "-n", "crm").stdout
        )
        writes = [row for row in rights.splitlines() if re.search("create|patch|pods/log", row)]
        assert [row for row in writes if "reviews" not in row.split()[0]] == []
