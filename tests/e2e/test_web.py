"""The HTTP routes, and the page in Chromium."""

import json
import subprocess
import urllib.error
import urllib.request

import icalendar
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from rig import PORTS, ROOT, until

HTML = "<img src=x onerror=document.title='owned'>"


@pytest.fixture
def served(make_site):
    site, address = make_site(), f"127.0.0.1:{PORTS.take()}"
    site.alpha.configure(http=address)
    site.url = f"http://{address}"
    site.start().beta("create", "--nodes", 12, "--start", "+1d", "--duration", "1d", "--name", HTML, "--reason", "a; b, \\n")
    return site


def get(site, path, method="GET"):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urllib.request.Request(site.url + path, method=method), timeout=60) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_the_routes_give_what_the_commands_print(served):
    for words in ["list"], ["nodes"], ["cloud"], ["show", "R1.beta"], ["history", "R1.beta"], ["hosts", "R1.beta"]:
        assert json.loads(get(served, "/api/" + "/".join(words))[1]) == served.alpha(*words)
    assert [get(served, path)[0] for path in ("/api/delete/R1.beta", "/api/show/--help", "/api/show/R9.beta", "/api/show", "/nothing")] == [404] * 5
    assert get(served, "/api/list", "POST")[0] == 405 and get(served, "/healthz") == (200, "ok\n")
    booked = served.alpha("show", "R1.beta")
    event, = icalendar.Calendar.from_ical(get(served, "/calendar.ics")[1]).walk("VEVENT")
    assert event["summary"] == f"{HTML} (12 nodes)" and "\na; b, " in event["description"]
    assert event.decoded("dtstart").strftime("%FT%TZ") == booked["start"]


def test_prometheus_takes_the_metrics_and_the_rules(served):
    served.gamma.kill()
    text = until(lambda: 'resv_peer_up{peer="gamma"} 0' in (found := get(served, "/metrics")[1]) and found, "gamma to be down")
    assert 'resv_reservations{state="confirmed"} 1' in text and get(served, "/healthz")[0] == 200
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", ROOT / "examples/alerts.yml"], check=True)
    assert all(f"# TYPE {word} " in text
               for word in (ROOT / "examples/alerts.yml").read_text().replace("(", " ").replace(")", " ").replace("{", " ").split() if word.startswith("resv_"))


def test_healthz_fails_with_the_scheduler(make_site):
    site, address = make_site(["alpha"]), f"127.0.0.1:{PORTS.take()}"
    site.alpha.configure(http=address, scheduler={"type": "slurm", "bin": "no-such-folder"})
    site.url = f"http://{address}"
    site.alpha.start()
    until(lambda: get(site, "/healthz")[0] == 503, "it to fail")


def open_browser(folder, *more):
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking", "--no-proxy-server", "--window-size=1280,900",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={folder}/browser", *more):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


@pytest.mark.heavy
def test_the_page(served, folder):
    with open_browser(folder) as browser:
        def text(name):
            return browser.execute_script("return document.getElementById(arguments[0]).innerText", name)
        browser.get(served.url)
        until(lambda: HTML in text("reservations") and text("count") == "1 in view", "the list")

        # A week from half a day ago: the bar lies between 1.5 and 2.5 sevenths, and fills the second lane.
        canvas = browser.find_element(By.ID, "timeline")
        width, height = canvas.size["width"], canvas.size["height"]
        webdriver.ActionChains(browser).move_to_element_with_offset(canvas, int(110 + (width - 110) * 2 / 7 - width / 2),
                                                                    int(160 - height / 2)).click().perform()
        until(lambda: "beta[001-008]" in text("detail") and "Owner beta" in text("detail") and "create" in text("detail"), "the detail")
        assert HTML in text("detail") and browser.title == "resv" and not browser.find_elements(By.TAG_NAME, "img")

        canvas.send_keys("++++")
        assert text("count") == "0 in view"
        canvas.send_keys("----", Keys.HOME)
        served.gamma("maint", "--all", "--start", "+3d", "--duration", "1h")
        until(lambda: text("count") == "2 in view", "the new one")
        browser.find_element(By.LINK_TEXT, "M1.gamma").send_keys(Keys.ENTER)
        until(lambda: "maintenance" in text("detail"), "its detail")

        assert "gamma up" in text("peers")
        served.gamma.kill()
        until(lambda: "gamma down" in text("peers"), "the loss")
        served.alpha.stop()
        until(lambda: "out of date" in text("trouble"), "the warning")
